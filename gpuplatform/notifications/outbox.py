"""A message is stored with whatever caused it, and sent once that has committed."""

from collections.abc import Iterable
from typing import Any

from django.conf import settings
from django.db import connection, transaction
from django.db.models import Q, QuerySet

from gpuplatform.accounts.models import Organisation, Team, Tier, User
from gpuplatform.core.tasks import enqueue_on_commit
from gpuplatform.notifications.models import (
    Channel,
    ChannelKind,
    Delivery,
    Event,
    InboxItem,
    Notification,
    Section,
)
from gpuplatform.notifications.topics import topic_of, wanting_email

WEBHOOK_TIERS = "Webhooks are part of the Scale and Enterprise tiers. On Team, none is sent."
# Slack also gets these alerts, which are no events. Each goes with the event nearest to it.
SLACK_COMPANIONS = {
    "budget.used_up": Event.THRESHOLD,
    "retention.unsettled": Event.THRESHOLD,
    "budget.stopping_own_jobs": Event.STOPPING,
    "cap.restarted": Event.STOPPING,
    "reaper.hold": Event.IDLE_WARNED,
    "reaper.hung": Event.IDLE_WARNED,
    "reaper.underused": Event.IDLE_WARNED,
    "reaper.unseen": Event.IDLE_WARNED,
}
# A team's part of a message that the organisation's channels get whole.
FOR_TEAMS_ALONE = {"budget.stopping_own_jobs"}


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
    sections: Iterable[Section] = (),
    data: dict[str, Any] | None = None,
    inbox_only: bool = False,
    topic: str = "",
    channel_kind: ChannelKind | None = None,
) -> bool:
    """Queue a message in the caller's transaction. False if this key was used before.

    `topic` names the email choice that applies, where the kind alone does not say.
    `channel_kind` leaves out the other kind of channel.
    """
    content = {
        "kind": kind,
        "title": title[:300],
        "body": body,
        "path": path,
        "team": team,
        "job_id": job_id,
        "links": list(links),
        "sections": list(sections),
        "data": data or {},
    }
    notification, created = Notification.objects.get_or_create(key=key, defaults=content)
    if not created:
        return False
    users = {user for user in to if user.is_active}
    InboxItem.objects.bulk_create(InboxItem(notification=notification, user=user) for user in users)
    if not inbox_only:
        readers = wanting_email(users, topic or topic_of(kind)) if settings.EMAIL_HOST else []
        channels = listeners(kind, team).filter(Q(kind=channel_kind) if channel_kind else Q())
        queue(
            [Delivery(notification=notification, user=user) for user in readers]
            + [Delivery(notification=notification, channel_id=pk) for pk in _locked_ids(channels)]
        )
    return True


def queue(deliveries: list[Delivery]) -> None:
    if Delivery.objects.bulk_create(deliveries):
        wake_sender()


def wake_sender() -> None:
    enqueue_on_commit("gpuplatform.notifications.tasks.send_due")


def listeners(kind: str, team: Team | None) -> QuerySet[Channel]:
    """The channels that asked for this kind of message about this team."""
    channels = Channel.objects.filter(Q(team=None) | Q(team=team), active=True)
    if kind in FOR_TEAMS_ALONE:
        channels = channels.exclude(team=None)
    event = SLACK_COMPANIONS.get(kind, kind)
    if event != kind or not tier_has_webhooks():
        channels = channels.filter(kind=ChannelKind.SLACK)
    return channels.filter(events__contains=[event])


def _locked_ids(channels: QuerySet[Channel]) -> list[int]:
    """Locked, or one that is being deleted would fail the caller's commit.

    The lock is shared, which Django cannot ask for, so that jobs which end together wait for no other.
    """
    sql, parameters = channels.order_by("pk").values("pk").query.sql_with_params()
    with connection.cursor() as cursor:
        cursor.execute(f"{sql} FOR KEY SHARE", parameters)
        return [pk for (pk,) in cursor]
