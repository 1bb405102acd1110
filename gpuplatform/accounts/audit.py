import json
from typing import Any

from django.core.serializers.json import DjangoJSONEncoder

from gpuplatform.accounts.models import AuditEvent, User


def audit(actor: User | None, action: str, target: str, /, **detail: Any) -> None:
    """Record who did what, in the transaction that does it. An action reads `noun.verb`: `job.stop`."""
    as_json = json.loads(json.dumps(detail, cls=DjangoJSONEncoder))
    AuditEvent.objects.create(actor=actor, action=action, target=target[:300], detail=as_json)
