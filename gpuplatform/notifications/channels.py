"""What admins and leads do with channels, from the page and the API alike."""

from typing import Any
from uuid import uuid4

from django.db import transaction
from django.urls import reverse
from django.utils import timezone

from gpuplatform.accounts import access
from gpuplatform.accounts.audit import audit, audited_values, old_and_new
from gpuplatform.accounts.models import User
from gpuplatform.core.problems import Problem, Refusal
from gpuplatform.notifications import outbox
from gpuplatform.notifications.addresses import new_secret
from gpuplatform.notifications.models import Channel, Delivery, DeliveryState, Notification

MAX_CHANNELS = 500
WHO_MAY = "Admins set up webhooks and Slack. A lead may do so for their own team."


def manages_any(user: User) -> bool:
    return access.is_admin(user) or user.memberships.filter(is_lead=True).exists()


def require_tier(channel: Channel) -> None:
    if channel.is_webhook and not outbox.tier_has_webhooks():
        raise Refusal(Problem("tier_required", outbox.WEBHOOK_TIERS), status=403)


def require_room() -> None:
    if Channel.objects.count() >= MAX_CHANNELS:
        raise Refusal(Problem("too_many", f"There are {MAX_CHANNELS} channels already. Delete one first."))


def find(kind: str, url: str, team_id: int | None) -> Channel | None:
    """Addresses are encrypted, so the database cannot compare them."""
    alike = Channel.objects.filter(kind=kind, team=team_id)
    return next((channel for channel in alike if channel.url == url), None)


@transaction.atomic
def save(channel: Channel, by: User, **values: Any) -> Channel:
    is_new = channel.pk is None
    access.require(is_new or access.manages_team(by, channel.team_id), WHO_MAY)
    changed = [name for name, value in values.items() if getattr(channel, name) != value]
    before = {} if is_new else audited_values(channel, changed)
    for name in changed:
        setattr(channel, name, values[name])
    access.require(access.manages_team(by, channel.team_id), WHO_MAY)
    if is_new:
        require_tier(channel)
        require_room()
    if find(channel.kind, channel.url, channel.team_id) not in (None, channel):
        raise Refusal(Problem("duplicate", "This address gets these alerts already.", "url"), status=409)
    if channel.is_webhook and not channel.secret:
        channel.secret = new_secret()
    channel.save()
    if "team" in changed and channel.team_id:
        # That team's leads now read the log, and can resend from it to an address of their choice.
        channel.deliveries.exclude(notification__team=channel.team_id).delete()
    if changed:
        detail = old_and_new(before, audited_values(channel, values if is_new else changed))
        audit(by, f"{channel.kind}.{'create' if is_new else 'change'}", str(channel), **detail)
    return channel


@transaction.atomic
def delete(channel: Channel, by: User) -> None:
    audit(by, f"{channel.kind}.delete", str(channel))
    # Locked first, so that no delivery is added between collecting them and deleting it.
    for locked in Channel.objects.select_for_update().filter(pk=channel.pk):
        locked.delete()


def _require_sendable(channel: Channel) -> None:
    require_tier(channel)
    if not channel.active:
        raise Refusal(Problem("paused", "This channel is paused. Make it active first."), status=409)


@transaction.atomic
def send_test(channel: Channel, by: User) -> Delivery:
    _require_sendable(channel)
    notification = Notification.objects.create(
        key=f"test:{uuid4()}",
        kind="webhook.test",
        title="A test from gpuplatform",
        body=f"{by.username} sent this to check that alerts arrive.",
        path=reverse("notifications:channels"),
    )
    delivery = Delivery(notification=notification, channel=channel)
    outbox.queue([delivery])
    audit(by, f"{channel.kind}.test", str(channel))
    return delivery


@transaction.atomic
def resend(delivery: Delivery, by: User) -> Delivery:
    """Now, under the same id, with a new day of retries."""
    assert delivery.channel
    _require_sendable(delivery.channel)
    now = timezone.now()
    again = Delivery.objects.filter(pk=delivery.pk)
    again.update(state=DeliveryState.PENDING, queued_at=now, due_at=now, failures=0)
    outbox.wake_sender()
    audit(by, f"{delivery.channel.kind}.resend", str(delivery.channel), message=delivery.message_id)
    return again.get()
