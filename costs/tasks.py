from celery import shared_task

from costs import ledger, retention
from gpuplatform.loops import loop


@shared_task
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
