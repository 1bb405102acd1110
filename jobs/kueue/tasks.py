from gpuplatform.loops import loop
from jobs.kueue import watch


@loop
def read_workloads() -> None:
    watch.read_all()
