from gpuplatform.core.hooks import Hooks
from jobs.limits import orgfile

hooks = Hooks(
    file_sections=[orgfile.LimitsSection, orgfile.TeamLimitsSection, orgfile.UserLimitsSection],
)
