from gpuplatform.core.loops import loop
from jobs.kueue.workloads import watch


@loop
def read_workloads() -> None:
    watch.read_all()
