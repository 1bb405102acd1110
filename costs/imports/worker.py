"""Reading, booking and undoing on a worker. Each is one transaction, so after a kill it starts again."""

import logging
from collections.abc import Callable
from dataclasses import asdict
from datetime import timedelta
from typing import Any

from django.core.cache import cache
from django.db import InterfaceError, OperationalError, transaction
from django.db.models import F, Model, QuerySet
from django.utils import timezone

from costs import ledger
from costs.imports import undoing
from costs.imports.importing import book, make_plan
from costs.imports.reading import History, Options, read_history
from costs.imports.summary import Summary, summarise
from costs.models import Import, ImportUpload
from gpuplatform.accounts.changes.tier import retention_days
from gpuplatform.accounts.models import Organisation
from gpuplatform.core.locks import session_lock
from gpuplatform.core.problems import Problem, Refusal
from gpuplatform.core.progress import Progress, reporting_to

logger = logging.getLogger(__name__)

TASK = "costs.tasks.work_on_imports"
MAX_TRIES = 3  # A file that kills its worker, by its size for one, must not do so for ever.
KEEP_UPLOADS = timedelta(days=1)
State = ImportUpload.State
_GAVE_UP = Problem(
    "failed",
    f"A worker failed {MAX_TRIES} times on this file, and its log says why. "
    "Try again, or use `gpuplatform import_jobs`.",
)
_CHANGED = Problem(
    "changed",
    "Nothing was imported, since rates, names or other jobs have changed what this file would do. "
    "Check the new preview, and import it again.",
)


def _uploads_due() -> QuerySet[ImportUpload]:
    return ImportUpload.objects.filter(state__in=[State.READING, State.IMPORTING]).order_by("asked_at")


def _undos_due() -> QuerySet[Import]:
    return Import.objects.filter(state=Import.State.UNDOING).order_by("pk")


def has_work() -> bool:
    return _undos_due().exists() or _uploads_due().exists()


def forget_old_uploads() -> None:
    """An imported one holds only its summary, which names users and so goes when their jobs would."""
    now = timezone.now()
    old = ImportUpload.objects.filter(asked_at__lt=now - KEEP_UPLOADS).exclude(pk__in=_uploads_due())
    old.exclude(state=State.IMPORTED, asked_at__gte=now - timedelta(days=retention_days(now))).delete()


def work() -> None:
    """Undos go first, since a file that is uploaded after one is meant to take its place."""
    with session_lock(TASK, wait=False) as held:
        while held:
            if record := _undos_due().first():
                try_step(record, undoing.undo, _give_up_undo)
            elif upload := _uploads_due().first():
                try_step(upload, _read_or_book, lambda upload: _refuse(upload, [_GAVE_UP]))
            else:
                return


def try_step(row: Any, step: Callable[[Any], None], give_up: Callable[[Any], None]) -> None:
    if row.tries >= MAX_TRIES:
        give_up(row)
        return
    type(row).objects.filter(pk=row.pk).update(tries=F("tries") + 1)
    try:
        with reporting_to(lambda progress: cache.set(_progress_key(row), progress, timeout=600)):
            step(row)
    except (InterfaceError, OperationalError):
        raise
    except Exception:
        logger.exception("The work on %s failed.", row)
    finally:
        cache.delete(_progress_key(row))


def progress_of(row: Model) -> Progress | None:
    """From the cache, as nothing that the worker's transaction writes can be seen before its end."""
    progress: Progress | None = cache.get(_progress_key(row))
    return progress


def _progress_key(row: Model) -> str:
    return f"progress:{type(row).__name__}:{row.pk}"


@transaction.atomic
def _give_up_undo(record: Import) -> None:
    ledger.exclude_bulk_changes(wait=True)  # The command may be undoing it.
    record.refresh_from_db()
    record.state = Import.State.UNDONE if record.is_undone else Import.State.IMPORTED
    record.save(update_fields=["state"])


def _read_or_book(upload: ImportUpload) -> None:
    try:
        options, zone = Options(**upload.options), Organisation.current().zone
        history = read_history(bytes(upload.content), options, zone, timezone.now())
        if upload.state == State.READING:
            _preview(upload, history)
        else:
            _book(upload, history)
    except Refusal as refusal:
        _refuse(upload, refusal.problems)


def _preview(upload: ImportUpload, history: History) -> None:
    now = timezone.now()
    summary = summarise(make_plan(history, upload.by, now))
    _update(upload, state=State.READY, read_at=now, summary=summary.model_dump(mode="json"))


def _book(upload: ImportUpload, history: History) -> None:
    assert upload.read_at
    with ledger.bulk_change() as change:
        # As of the preview, or a job that has passed retention since would make this differ from it.
        plan = make_plan(history, upload.by, upload.read_at)
        summary = summarise(plan)
        if summary != Summary.model_validate(upload.summary):
            _update(
                upload,
                state=State.READY,
                summary=summary.model_dump(mode="json"),
                problems=[asdict(_CHANGED)],
            )
            return
        record = book(plan, summary, change, upload.file, upload.by)
        _update(upload, state=State.IMPORTED, content=b"", booked_as=record)


def _refuse(upload: ImportUpload, problems: list[Problem]) -> None:
    _update(upload, state=State.REFUSED, summary=None, problems=[asdict(problem) for problem in problems])


def _update(upload: ImportUpload, **fields: Any) -> None:
    ImportUpload.objects.filter(pk=upload.pk).update(**fields)
