from gpuplatform.core import hooks
from gpuplatform.core.loops import loop


@loop
def pull_back_times() -> None:
    for app in hooks.installed():
        for pull_back in app.pull_back_times:
            pull_back()
