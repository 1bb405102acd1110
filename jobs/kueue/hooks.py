from gpuplatform.core.hooks import Hooks
from jobs.kueue import doctor, orgfile

hooks = Hooks(
    checks={"kubernetes": doctor.kubernetes},
    file_sections=[orgfile.QuotaSection, orgfile.AccessSection],
)
