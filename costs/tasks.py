from datetime import timedelta

from django.utils import timezone

from costs import ledger
from costs.charges import commitments, sizes
from costs.digest import sending
from costs.finance import retention
from costs.imports import worker
from costs.invoices import uploads as invoice_uploads
from gpuplatform.core.loops import loop
from gpuplatform.core.models import Heartbeat
from gpuplatform.core.tasks import enqueue_on_commit, limited_task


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
def post_commitments() -> None:
    sizes.record()
    commitments.post_due()


@loop
def send_digests() -> None:
    """The first round after an outage sends nothing, so that jobs and their costs catch up first."""
    an_hour_ago = timezone.now() - timedelta(hours=1)
    if not Heartbeat.objects.filter(loop=f"{__name__}.send_digests", beat_at__lt=an_hour_ago).exists():
        sending.send_due()


@loop
def purge() -> None:
    retention.purge()


@limited_task(threads=1)
def work_on_imports() -> None:
    worker.work()


@limited_task(threads=1)
def load_invoices() -> None:
    invoice_uploads.work()


@loop
def resume_imports() -> None:
    """An import can take minutes, so it is a task of its own, and this round stays short."""
    worker.forget_old_uploads()
    if worker.has_work():
        enqueue_on_commit(worker.TASK)
    invoice_uploads.forget_old()
    if invoice_uploads.due().exists():
        enqueue_on_commit(invoice_uploads.TASK)
