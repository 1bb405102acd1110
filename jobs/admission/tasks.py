from gpuplatform.core.loops import loop
from jobs.admission import approval, caps, launches, local_turns, restarts


@loop
def review_waiting() -> None:
    approval.release_unneeded()
    caps.move_line()
    local_turns.move_line()
    restarts.enforce_caps()
    launches.forget_old()
