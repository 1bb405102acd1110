"""Standard Webhooks. docs/webhooks.md describes the payload."""

import json

from django.utils import timezone
from standardwebhooks import Webhook

from gpuplatform.notifications.delivery.senders import http
from gpuplatform.notifications.delivery.senders.result import SendResult
from gpuplatform.notifications.models import Channel, Delivery, Notification

VERSION = 1


def payload(notification: Notification) -> dict[str, object]:
    return {
        "type": notification.kind,
        "version": VERSION,
        "timestamp": notification.created_at.isoformat(timespec="seconds").replace("+00:00", "Z"),
        "data": {"message": notification.title, **notification.data},
    }


def send(delivery: Delivery, channel: Channel) -> SendResult:
    body, now = json.dumps(payload(delivery.notification)), timezone.now()
    headers = {
        "webhook-id": delivery.message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(channel.secret).sign(delivery.message_id, now, body),
    }
    return http.post(channel.url, body, headers)
