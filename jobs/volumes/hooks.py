from gpuplatform.core.hooks import Hooks
from jobs.volumes.orgfile import VolumesSection

hooks = Hooks(file_sections=[VolumesSection])
