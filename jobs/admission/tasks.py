from gpuplatform.core.loops import loop
from jobs.admission import approval, caps, launches, restarts


@loop
def review_waiting() -> None:
    approval.release_unneeded()
    caps.move_line()
    restarts.enforce_caps()
    launches.forget_old()
