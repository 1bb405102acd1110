from gpuplatform.core.loops import loop
from jobs.sweeps import news


@loop
def announce_ended() -> None:
    news.announce_ended()
