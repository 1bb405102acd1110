from gpuplatform.core.loops import loop
from gpuplatform.demo import utilisation


@loop
def generate_readings() -> None:
    utilisation.add_latest_readings()
