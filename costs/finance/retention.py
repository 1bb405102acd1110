"""Removing jobs that ended longer ago than the tier keeps them. Daily totals and statements stay."""

from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from costs import ledger
from gpuplatform.accounts.audit import audit
from gpuplatform.accounts.changes.tier import RETENTION_DAYS, retention_days
from gpuplatform.core.progress import progress_bar
from gpuplatform.notifications.models import Notification
from jobs.lifecycle import duplicates
from jobs.models import Attempt, Job, RemovedJob
from jobs.states import ENDED

BATCH = 500


def ended_before(moment: datetime) -> QuerySet[Job]:
    return Job.objects.filter(state__in=ENDED, ended_at__lt=moment)


def expired(now: datetime) -> QuerySet[Job]:
    """A job that still holds machines, or held them more recently than it ended, is not."""
    cutoff = now - timedelta(days=retention_days(now))
    later = Attempt.objects.filter(Q(ended_at=None) | Q(ended_at__gte=cutoff), job=OuterRef("pk"))
    return ended_before(cutoff).filter(~Exists(later))


def purge() -> int:
    """How many jobs went. Each batch is a transaction, so it can be interrupted at any time."""
    now = timezone.now()
    removed = 0
    try:
        with progress_bar(desc="Removing jobs", total=expired(now).count()) as bar:
            while count := _remove_batch(now):
                removed += count
                bar.update(count)
    finally:
        if removed:
            audit(None, "retention.purge", f"{removed} jobs", retention_days=retention_days(now))
    # No tier could bring these back.
    RemovedJob.objects.filter(
        still_listed=False, ended_at__lt=now - timedelta(days=max(RETENTION_DAYS.values()) + 1)
    ).delete()
    return removed


@transaction.atomic
def _remove_batch(now: datetime) -> int:
    ledger.lock()
    # Asked anew for each batch, so that raising the tier saves what is left.
    oldest = expired(now).order_by("ended_at").select_for_update(skip_locked=True)
    batch = list(oldest.only("id")[:BATCH])
    job_ids = [job.pk for job in batch]
    if not batch:
        return 0
    jobs = Job.objects.filter(pk__in=job_ids)
    ledger.post(jobs.filter(cost_record=None).values_list("id", flat=True))
    ledger.forget(job_ids)
    duplicates.remember_removed(jobs)
    Notification.objects.filter(job_id__in=job_ids).delete()
    jobs.only("id").delete()
    return len(batch)
