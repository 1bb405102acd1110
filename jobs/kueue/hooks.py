from gpuplatform.core.hooks import Hooks, NavigationItem
from jobs.kueue import doctor, orgfile

hooks = Hooks(
    links=[NavigationItem("Run", 30, "Queues", "kueue:queues")],
    checks={"kubernetes": doctor.kubernetes},
    file_sections=[orgfile.QuotaSection, orgfile.AccessSection],
)
