from gpuplatform.core.loops import loop
from gpuplatform.demo import queues, utilisation


@loop
def generate_readings() -> None:
    queues.refresh_workloads()
    utilisation.add_latest_readings()
