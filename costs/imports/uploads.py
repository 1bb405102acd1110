"""What a person asks of an upload on the page. A worker then does it."""

from dataclasses import asdict
from typing import Any

from django.utils import timezone

from costs.imports.reading import Options
from costs.imports.worker import TASK
from costs.models import ImportUpload
from gpuplatform.accounts import access
from gpuplatform.accounts.models import User
from gpuplatform.core.problems import Problem, Refusal
from gpuplatform.core.tasks import enqueue_on_commit

State = ImportUpload.State
_AT_REST = [State.READY, State.REFUSED]


def require_importer(user: User) -> None:
    access.require(access.sees_all_costs(user), "Imports are for finance and admins.")


def receive(content: bytes, file: str, by: User) -> ImportUpload:
    upload = ImportUpload.objects.create(content=content, file=file[:300], by=by)
    enqueue_on_commit(TASK)
    return upload


def read_again(upload: ImportUpload, options: Options, by: User) -> None:
    _ask(upload, by, {"state__in": _AT_REST}, state=State.READING, options=asdict(options))


def confirm(upload: ImportUpload, shown: str, by: User) -> None:
    """`shown` is the `version` of the preview on the page, which someone else may have read again since."""
    if shown != version(upload):
        raise Refusal(Problem("changed", "This file has been read again. Check the new preview."), 409)
    _ask(upload, by, {"state": State.READY, "asked_at": upload.asked_at}, state=State.IMPORTING)


def version(upload: ImportUpload) -> str:
    return upload.asked_at.isoformat()


def discard(upload: ImportUpload) -> None:
    deleted, _ = ImportUpload.objects.filter(pk=upload.pk, state__in=_AT_REST).delete()
    if not deleted:
        raise _busy()


def _ask(upload: ImportUpload, by: User, only_if: dict[str, Any], **changes: Any) -> None:
    unchanged = ImportUpload.objects.filter(pk=upload.pk, **only_if)
    if not unchanged.update(by=by, asked_at=timezone.now(), tries=0, problems=[], **changes):
        raise _busy()
    enqueue_on_commit(TASK)


def _busy() -> Refusal:
    return Refusal(Problem("changed", "This file is being read or imported, or has been imported."), 409)
