from gpuplatform.core.hooks import Hooks, NavigationItem
from jobs.secrets import uses

hooks = Hooks(
    links=[NavigationItem("You", 15, "Secrets", "secrets:list")],
    on_job_change=[uses.mask_adopted],
)
