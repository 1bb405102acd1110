from collections.abc import Iterator

from django.db.models import Count, Min
from prometheus_client.core import Metric

from gpuplatform.core.metrics import gauge, seconds_since
from gpuplatform.notifications.models import Delivery, DeliveryState


def deliveries() -> Iterator[Metric]:
    pending = Delivery.objects.filter(state=DeliveryState.PENDING).aggregate(
        n=Count("id"), since=Min("queued_at")
    )
    yield gauge("deliveries_pending", "Emails, webhooks and Slack messages yet to arrive.", pending["n"])
    yield gauge(
        "oldest_delivery_age_seconds", "How long the oldest has waited.", seconds_since(pending["since"])
    )
