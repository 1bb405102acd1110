"""A message is stored with whatever caused it, and sent once that has committed."""

from collections.abc import Iterable
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import Q

from gpuplatform.accounts.models import Organisation, Team, Tier, User
from gpuplatform.core.tasks import enqueue_on_commit
from gpuplatform.notifications.models import Channel, ChannelKind, Delivery, InboxItem, Notification
from gpuplatform.notifications.topics import wanting_email

WEBHOOK_TIERS = "Webhooks are part of the Scale and Enterprise tiers. On Team, none is sent."
PERSONAL_PREFIX = "job."  # these kinds are for a job's owner, and go to no channel


def tier_has_webhooks() -> bool:
    return Organisation.current().tier != Tier.TEAM


@transaction.atomic
def notify(
    *,
    key: str,
    kind: str,
    to: Iterable[User],
    title: str,
    body: str,
    path: str,
    team: Team | None = None,
    job_id: int | None = None,
    links: Iterable[tuple[str, str]] = (),
    data: dict[str, Any] | None = None,
    inbox_only: bool = False,
) -> bool:
    """Queue a message in the caller's transaction. False if this key was used before."""
    content = {
        "kind": kind,
        "title": title[:300],
        "body": body,
        "path": path,
        "team": team,
        "job_id": job_id,
        "links": list(links),
        "data": data or {},
    }
    notification, created = Notification.objects.get_or_create(key=key, defaults=content)
    if not created:
        return False
    users = {user for user in to if user.is_active}
    InboxItem.objects.bulk_create(InboxItem(notification=notification, user=user) for user in users)
    if not inbox_only:
        readers = wanting_email(users, kind) if settings.EMAIL_HOST else []
        queue(
            [Delivery(notification=notification, user=user) for user in readers]
            + [Delivery(notification=notification, channel_id=pk) for pk in _channels(kind, team)]
        )
    return True


def queue(deliveries: list[Delivery]) -> None:
    if Delivery.objects.bulk_create(deliveries):
        wake_sender()


def wake_sender() -> None:
    enqueue_on_commit("gpuplatform.notifications.tasks.send_due")


def _channels(kind: str, team: Team | None) -> list[int]:
    if kind.startswith(PERSONAL_PREFIX):
        return []
    listening = Q(kind=ChannelKind.SLACK)
    if tier_has_webhooks():
        listening |= Q(events__contains=[kind])
    channels = Channel.objects.filter(listening, Q(team=None) | Q(team=team), active=True)
    # Locked, or one that is being deleted would fail the caller's commit.
    return list(channels.select_for_update(no_key=True).order_by("pk").values_list("pk", flat=True))
