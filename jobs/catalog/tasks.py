from gpuplatform.loops import loop
from jobs.catalog.copies import register_finished_copies
from jobs.catalog.prices.sync import sync_due


@loop
def refresh_prices() -> None:
    sync_due()


@loop
def register_replicas() -> None:
    register_finished_copies()
