from gpuplatform.loops import loop
from reaper import demo, waste
from reaper import sweep as reaper


@loop
def sweep() -> None:
    demo.keep_going()
    reaper.sweep()


@loop
def tally_waste() -> None:
    waste.tally()
