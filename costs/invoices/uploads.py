"""Files from the page, which wait in the database until a worker loads them."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

from django.core.files import File
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from costs.imports.worker import KEEP_UPLOADS, MAX_TRIES, try_step
from costs.invoices import loading
from costs.models import InvoiceChunk, InvoiceUpload
from gpuplatform.accounts.models import User
from gpuplatform.core.locks import session_lock
from gpuplatform.core.problems import Problem, Refusal
from gpuplatform.core.tasks import enqueue_on_commit

TASK = "costs.tasks.load_invoices"
MAX_MEGABYTES = 200
CHUNK_BYTES = 4 * 1024 * 1024
State = InvoiceUpload.State
_GAVE_UP = Problem(
    "failed",
    f"A worker failed {MAX_TRIES} times on this upload, and its log says why. "
    "Try again, or use `gpuplatform import_invoice`.",
)


@transaction.atomic
def receive(files: Sequence["File[bytes]"], by: User, rates: str = "", add: bool = False) -> InvoiceUpload:
    names = [str(file.name)[:300] for file in files]
    upload = InvoiceUpload.objects.create(files=names, rates=rates, add=add, by=by)
    for position, file in enumerate(files):
        while content := file.read(CHUNK_BYTES):
            InvoiceChunk.objects.create(upload=upload, position=position, content=content)
    enqueue_on_commit(TASK)
    return upload


def try_again(upload: InvoiceUpload, rates: str, by: User) -> None:
    refused = InvoiceUpload.objects.filter(pk=upload.pk, state=State.REFUSED)
    refused.update(state=State.LOADING, rates=rates, by=by, asked_at=timezone.now(), tries=0, problem=None)
    enqueue_on_commit(TASK)


def due() -> QuerySet[InvoiceUpload]:
    return InvoiceUpload.objects.filter(state=State.LOADING).order_by("asked_at")


def forget_old() -> None:
    old = InvoiceUpload.objects.filter(asked_at__lt=timezone.now() - KEEP_UPLOADS)
    old.exclude(state=State.LOADING).delete()


def work() -> None:
    """In the order of their upload, since a later one restates an earlier one."""
    with session_lock(TASK, wait=False) as held:
        while held and (upload := due().first()):
            try_step(upload, _load, lambda upload: _refuse(upload, _GAVE_UP))


def _load(upload: InvoiceUpload) -> None:
    try:
        with TemporaryDirectory(prefix="invoice-") as folder:
            parts = loading.read(_write_files(upload, Path(folder)), upload.rates, upload.by)
        with transaction.atomic():
            loaded = [each.model_dump(mode="json") for each in loading.store(parts, upload.add, upload.by)]
            InvoiceUpload.objects.filter(pk=upload.pk).update(state=State.LOADED, loaded=loaded)
            upload.chunks.all().delete()
    except Refusal as refusal:
        _refuse(upload, refusal.problems[0])


def _write_files(upload: InvoiceUpload, folder: Path) -> list[tuple[str, Path]]:
    files = [(name, folder / str(position)) for position, name in enumerate(upload.files)]
    for position, (_, path) in enumerate(files):
        with path.open("wb") as file:
            for chunk in upload.chunks.filter(position=position).order_by("pk").values_list("pk", flat=True):
                file.write(InvoiceChunk.objects.get(pk=chunk).content)
    return files


def _refuse(upload: InvoiceUpload, problem: Problem) -> None:
    InvoiceUpload.objects.filter(pk=upload.pk).update(state=State.REFUSED, problem=asdict(problem))
