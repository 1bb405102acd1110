from datetime import timedelta

from django.utils import timezone

from gpuplatform.accounts.changes.tier import retention_days
from gpuplatform.core.loops import loop
from gpuplatform.notifications.delivery import threads
from gpuplatform.notifications.models import Notification

DELETED_PER_ROUND = 5000


@loop
def send_due() -> None:
    threads.start_due()


@loop
def forget_old() -> None:
    """Messages name jobs and users, so they are kept no longer than those records."""
    now = timezone.now()
    old = Notification.objects.filter(created_at__lt=now - timedelta(days=retention_days(now)))
    batch = list(old.values_list("pk", flat=True)[:DELETED_PER_ROUND])
    Notification.objects.filter(pk__in=batch).delete()
