from gpuplatform.core.hooks import Hooks, Panel
from jobs.limits import orgfile

hooks = Hooks(
    job_panels=[Panel(15, "limits:panel")],
    file_sections=[orgfile.LimitsSection, orgfile.TeamLimitsSection, orgfile.UserLimitsSection],
)
