from gpuplatform.core.loops import loop
from reaper import waste
from reaper.sweep import sweeper


@loop
def sweep() -> None:
    sweeper.sweep()


@loop
def tally_waste() -> None:
    waste.tally()
