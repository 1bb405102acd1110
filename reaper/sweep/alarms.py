"""Tells admins when the reaper holds back."""

from collections.abc import Mapping
from datetime import datetime

from django.db import transaction
from django.urls import reverse

from gpuplatform.accounts.audit import audit
from gpuplatform.accounts.models import Role, User
from gpuplatform.notifications.outbox import notify
from reaper.models import Alarm


@transaction.atomic
def set_alarms(messages: Mapping[str, str], now: datetime) -> None:
    """Make these the standing alarms, by key. One that keeps coming back is told once an hour at most."""
    Alarm.objects.exclude(key__in=messages).delete()
    for key, message in messages.items():
        if Alarm.objects.update_or_create(key=key, defaults={"message": message})[1]:
            audit(None, "reaper.hold", key, message=message)
            notify(
                key=f"reaper.hold:{key}:{now:%Y%m%d%H}",
                kind="reaper.hold",
                to=User.objects.filter(role=Role.ADMIN),
                title="The reaper is holding back",
                body=message,
                path=reverse("reaper:idle"),
            )
