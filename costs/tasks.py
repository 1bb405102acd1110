from costs import ledger
from costs.finance import retention
from gpuplatform.core.loops import loop
from gpuplatform.core.tasks import limited_task


@limited_task(threads=2)
def post_job(job_id: int) -> None:
    ledger.post([job_id], wait=False)


@loop
def post_due() -> None:
    ledger.post_due()


@loop
def post_unrecorded() -> None:
    ledger.post_unrecorded()


@loop
def purge() -> None:
    retention.purge()
