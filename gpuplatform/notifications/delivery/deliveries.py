"""At-least-once delivery: each is leased, sent outside any transaction, and only then marked."""

import logging
import time
from datetime import datetime, timedelta
from random import random

from django.conf import settings
from django.db import transaction
from django.db.models import Q
from django.db.models.functions import Least
from django.utils import timezone

from gpuplatform.core import clock
from gpuplatform.core.locks import lock_for_transaction
from gpuplatform.notifications.delivery.retries import next_try
from gpuplatform.notifications.delivery.senders import mail, slack, webhook
from gpuplatform.notifications.delivery.senders.result import SendResult
from gpuplatform.notifications.models import Delivery, DeliveryState, Try
from gpuplatform.notifications.outbox import WEBHOOK_TIERS, tier_has_webhooks

logger = logging.getLogger(__name__)

LEASE = timedelta(seconds=40)


@transaction.atomic
def claim(among: Q | None = None) -> list[Delivery]:
    """Lease the longest due delivery of each free destination: a channel, or the mail server."""
    lock_for_transaction("notifications.claim")
    now = timezone.now()
    pending = Delivery.objects.filter(among or Q(), state=DeliveryState.PENDING)
    if not pending.filter(due_at__lte=now).exists():
        return []
    _cancel_unwanted()
    busy = set(pending.filter(leased_until__gt=now).values_list("channel", flat=True))
    firsts = pending.filter(due_at__lte=now).order_by("channel", "due_at", "id").distinct("channel")
    free = [pk for pk, channel in firsts.values_list("pk", "channel") if channel not in busy]
    # A sender whose lease ran out may finish just now: then its row is no longer pending.
    pending.filter(pk__in=free).update(leased_until=now + LEASE)
    return list(pending.filter(pk__in=free).select_related("notification", "channel", "user"))


@transaction.atomic
def pull_back_times() -> None:
    """What was queued or tried in the future is due now. Any other long wait may be a receiver's wish."""
    pending = Delivery.objects.filter(state=DeliveryState.PENDING)
    tries = Try.objects.filter(clock.future("at"), delivery__in=pending)
    ahead = pending.filter(clock.future("queued_at") | Q(pk__in=tries.values("delivery")))
    # They are chosen once. One that lost its future `queued_at` alone would keep its `due_at` for good.
    ids = list(ahead.select_for_update(skip_locked=True, no_key=True).values_list("pk", flat=True))
    now = timezone.now()
    pending.filter(pk__in=ids).update(due_at=Least("due_at", now), queued_at=Least("queued_at", now))
    Try.objects.filter(delivery__in=ids, at__gt=now).update(at=now)
    clock.pull_back(pending, "leased_until", longest=LEASE)


def _cancel_unwanted() -> None:
    reasons = {
        "The channel was paused.": Q(channel__active=False),
        "The user was deactivated, or has no address.": Q(user__is_active=False) | Q(user__email=""),
    }
    if not tier_has_webhooks():
        reasons[WEBHOOK_TIERS] = Q(channel__kind="webhook")
    if not settings.EMAIL_HOST:
        reasons["No mail server is set."] = Q(channel=None)
    for detail, unwanted in reasons.items():
        pending = Delivery.objects.filter(unwanted, state=DeliveryState.PENDING)
        pending.update(state=DeliveryState.CANCELLED, detail=detail, leased_until=None)


def send(delivery: Delivery) -> tuple[SendResult, Try]:
    """Needs no database."""
    at, started = timezone.now(), time.monotonic()
    try:
        if delivery.channel:
            sender = webhook if delivery.channel.is_webhook else slack
            result = sender.send(delivery, delivery.channel)
        else:
            assert delivery.user
            result = mail.send(delivery, delivery.user)
    except Exception as error:  # one message that cannot be sent must not block its destination for ever
        # Only the type: an error's text may quote the address.
        logger.error("Sending %s failed with %s.", delivery, type(error).__name__)
        result = SendResult(f"Sending failed ({type(error).__name__}).")
    took = round((time.monotonic() - started) * 1000)
    this_try = Try(delivery=delivery, at=at, milliseconds=took, status=result.status, detail=result.detail)
    return result, this_try


@transaction.atomic
def record(delivery: Delivery, result: SendResult, this_try: Try) -> None:
    current = Delivery.objects.select_for_update().filter(pk=delivery.pk).first()
    if current is None:  # its channel was deleted meanwhile
        return
    this_try.save()
    if not result.delivered and current.leased_until != delivery.leased_until:
        return
    current.detail, current.leased_until = result.detail, None
    if result.delivered:
        current.state = DeliveryState.DELIVERED
    else:
        current.failures += 1
        due_at = next_try(current.failures, current.queued_at, timezone.now(), result.retry_after, random())
        if result.is_permanent or due_at is None:
            current.state = DeliveryState.FAILED
            logger.warning("Gave up on %s: %s", delivery, result.detail)
        else:
            current.due_at = due_at
            if result.retry_after:
                _postpone_destination(current, min(due_at, timezone.now() + result.retry_after))
    current.save()


def _postpone_destination(delivery: Delivery, until: datetime) -> None:
    """A receiver that asks for a pause means the messages behind this one too."""
    behind = Delivery.objects.filter(channel=delivery.channel_id, state=DeliveryState.PENDING)
    behind.filter(due_at__lt=until).update(due_at=until)
