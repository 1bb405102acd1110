import json
from collections.abc import Iterable, Mapping
from typing import Any

from django.core.serializers.json import DjangoJSONEncoder
from django.db.models import Model

from gpuplatform.accounts.models import AuditEvent, User
from gpuplatform.encryption import EncryptedBinaryField, EncryptedTextField


def audit(actor: User | None, action: str, target: str, /, **detail: Any) -> None:
    """Record who did what, in the transaction that does it. An action reads `noun.verb`: `job.stop`."""
    as_json = json.loads(json.dumps(detail, cls=DjangoJSONEncoder))
    AuditEvent.objects.create(actor=actor, action=action, target=target[:300], detail=as_json)


def is_secret(row: Model, column: str) -> bool:
    return isinstance(row._meta.get_field(column), EncryptedTextField | EncryptedBinaryField)


def audited_values(row: Model, columns: Iterable[str]) -> dict[str, Any]:
    """The values as the audit log may hold them: a related row by name, and a secret only as "(hidden)"."""
    values = {}
    for column in columns:
        value = getattr(row, column)
        if value and is_secret(row, column):
            value = "(hidden)"
        values[column] = str(value) if isinstance(value, Model) else value
    return values


def old_and_new(before: Mapping[str, Any], after: Mapping[str, Any]) -> dict[str, Any]:
    """The detail of a change: `role`, and beside it `role_was`."""
    return {**after, **{f"{column}_was": before[column] for column in after if column in before}}
