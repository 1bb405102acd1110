from datetime import timedelta

from django.utils import timezone

from gpuplatform.accounts.changes.tier import retention_days
from gpuplatform.core.loops import loop
from gpuplatform.notifications.delivery import lanes
from gpuplatform.notifications.models import Notification

FORGOTTEN_PER_ROUND = 5000


@loop
def send_due() -> None:
    lanes.start_due()


@loop
def forget_old() -> None:
    """Messages name jobs and users, so they are kept no longer than those records."""
    now = timezone.now()
    old = Notification.objects.filter(created_at__lt=now - timedelta(days=retention_days(now)))
    Notification.objects.filter(pk__in=list(old.values_list("pk", flat=True)[:FORGOTTEN_PER_ROUND])).delete()
