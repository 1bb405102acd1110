from gpuplatform.core.loops import loop
from jobs.catalog.prices.sync import sync_due


@loop
def refresh_prices() -> None:
    sync_due()
