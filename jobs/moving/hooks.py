from gpuplatform.core.hooks import Hooks
from jobs.moving import orgfile, waits

hooks = Hooks(file_sections=[orgfile.PlacementSection], pull_back_times=[waits.pull_back_times])
