from gpuplatform.core.loops import loop
from reaper import waste
from reaper.sweep import sweeper as reaper


@loop
def sweep() -> None:
    reaper.sweep()


@loop
def tally_waste() -> None:
    waste.tally()
