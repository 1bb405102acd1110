from gpuplatform.core.hooks import Hooks, Panel
from jobs.dev import orgfile

hooks = Hooks(
    job_panels=[Panel(10, "dev:panel")],
    file_sections=[orgfile.DevSection],
)
