from collections.abc import Iterator

from django.db.models import Min
from prometheus_client.core import Metric

from gpuplatform.core.metrics import gauge, seconds_since
from gpuplatform.notifications.models import Delivery, DeliveryState


def deliveries() -> Iterator[Metric]:
    pending = Delivery.objects.filter(state=DeliveryState.PENDING)
    oldest = pending.aggregate(oldest=Min("queued_at"))["oldest"]
    yield gauge("deliveries_pending", "Emails, webhooks and Slack messages yet to arrive.", pending.count())
    yield gauge("oldest_delivery_age_seconds", "How long the oldest has waited.", seconds_since(oldest))
