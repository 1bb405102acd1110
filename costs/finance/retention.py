"""Removing jobs that ended longer ago than the tier keeps them. Daily totals and statements stay."""

from datetime import date, datetime, timedelta

from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.db.models.functions import TruncMonth
from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.utils import timezone

from costs import clock, ledger
from costs.models import DailyTotal, Entry, Import, RetentionNotice, Statement
from costs.periods import DAY
from costs.reports.selection import Selection
from gpuplatform.accounts.audit import audit
from gpuplatform.accounts.changes.tier import RETENTION_DAYS, retention_days
from gpuplatform.accounts.models import Role, User
from gpuplatform.core.locks import lock_for_transaction
from gpuplatform.core.progress import progress_bar
from gpuplatform.notifications.models import Notification
from gpuplatform.notifications.outbox import notify
from jobs.lifecycle import duplicates
from jobs.models import Attempt, Job, Origin, RemovedJob
from jobs.states import ENDED
from jobs.sweeps.models import Sweep

BATCH = 500
NOTICE = timedelta(days=7)  # how long finance has to settle a job before it goes
MAX_JOBS_NAMED = 20


def expired(at: datetime) -> QuerySet[Job]:
    """The jobs that are removed by that time. The page's counts, its export and the purge all ask this."""
    # A job with no notice yet gets one today at the earliest.
    had_notice = Q(retention_notice__at__lte=at - NOTICE)
    if timezone.now() <= at - NOTICE:
        had_notice |= Q(retention_notice=None)
    return _past_retention(at).filter(~_is_unsettled() | had_notice)


def _past_retention(at: datetime) -> QuerySet[Job]:
    """A job stays while it holds machines, an open month has a correction of it, or its sweep is recent."""
    cutoff = at - timedelta(days=retention_days(at))
    recent_attempts = Attempt.objects.filter(Q(ended_at=None) | Q(ended_at__gte=cutoff), job=OuterRef("pk"))
    corrections = Entry.objects.filter(job=OuterRef("pk")).exclude(usage_day=F("day"))
    open_corrections = corrections.annotate(month=TruncMonth("day")).exclude(
        month__in=Statement.objects.values("month")
    )
    being_undone = Import.objects.filter(pk=OuterRef("import_id"), state=Import.State.UNDOING)
    # With some of its jobs gone, a sweep would show a wrong state and cost.
    of_its_sweep = Job.objects.filter(Q(ended_at=None) | Q(ended_at__gte=cutoff), sweep=OuterRef("sweep"))
    return ended_before(cutoff).filter(
        ~Exists(recent_attempts), ~Exists(open_corrections), ~Exists(being_undone), ~Exists(of_its_sweep)
    )


def cuts_into(selection: Selection) -> date | None:
    """The day before which jobs are removed, if the selection's dates hold spend from before it."""
    cutoff = clock.today() - retention_days(timezone.now()) * DAY
    if selection.start and selection.start >= cutoff:
        return None
    return cutoff if DailyTotal.objects.filter(selection.between(), day__lt=cutoff).exists() else None


def ended_before(moment: datetime) -> QuerySet[Job]:
    return Job.objects.filter(state__in=ENDED, ended_at__lt=moment)


def _is_unsettled() -> Q:
    attempts = Attempt.objects.filter(job=OuterRef("pk"))
    estimated = Q(estimated=True) | Q(rate_estimated=True)
    unattributed = Q(task=None, job__cost_owner=None) | Q(task__isnull=False, task__cost_owner=None)
    unsettled = attempts.filter(Q(usd_per_hour=None) | estimated | unattributed)
    return Q(Exists(unsettled)) & ~Q(origin=Origin.UNDONE)


@transaction.atomic
def announce_unsettled(now: datetime) -> None:
    """Tell finance of the unsettled jobs that expire next, in at most one message a day."""
    lock_for_transaction("retention notices")
    if RetentionNotice.objects.filter(at__gt=now - DAY).exists():
        return
    soon = _past_retention(now + DAY + NOTICE).filter(_is_unsettled(), retention_notice=None)
    jobs = list(soon.only("name").order_by("ended_at"))
    if not jobs:
        return
    RetentionNotice.objects.bulk_create((RetentionNotice(job=job, at=now) for job in jobs), batch_size=BATCH)
    notify(
        key=f"retention:{now.isoformat()}",
        kind="retention.unsettled",
        to=User.objects.filter(role__in=[Role.FINANCE, Role.ADMIN]),
        title=f"Retention removes {len(jobs):,} unsettled job{pluralize(len(jobs))} in a week",
        body="Once a job is removed, its unpriced, unattributed or estimated cost stays so for good. "
        "Settle it on the Finance page first. The oldest:",
        path=reverse("costs:finance"),
        links=[(str(job), job.get_absolute_url()) for job in jobs[:MAX_JOBS_NAMED]],
    )


def purge() -> int:
    """How many jobs went. Each batch is a transaction, so it can be interrupted at any time."""
    now = timezone.now()
    announce_unsettled(now)
    removed = 0
    try:
        with progress_bar(desc="Removing jobs", total=expired(now).count()) as bar:
            while (count := _remove_batch(now)) is not None:
                removed += count
                bar.update(count)
    finally:
        if removed:
            audit(None, "retention.purge", f"{removed} jobs", retention_days=retention_days(now))
    ledger.forget_expired_usage()
    # No tier could bring these back.
    RemovedJob.objects.filter(
        still_listed=False, ended_at__lt=now - timedelta(days=max(RETENTION_DAYS.values()) + 1)
    ).delete()
    return removed


@transaction.atomic
def _remove_batch(now: datetime) -> int | None:
    """How many jobs went, or None once there are no more."""
    ledger.lock()
    # Asked anew for each batch, so that raising the tier saves what is left.
    oldest = expired(now).order_by("ended_at").select_for_update(skip_locked=True, of=["self"])
    batch = Job.objects.filter(pk__in=list(oldest.values_list("id", flat=True)[:BATCH]))
    if not batch.exists():
        return None
    unposted = batch.filter(Q(cost_record=None) | Q(attempts__needs_posting=True))
    ledger.post(set(unposted.values_list("id", flat=True)))
    # What was just posted may be a correction, which keeps its job.
    job_ids = list(expired(now).filter(pk__in=batch).values_list("id", flat=True))
    jobs = Job.objects.filter(pk__in=job_ids)
    ledger.forget(job_ids)
    duplicates.remember_removed(jobs)
    Notification.objects.filter(job_id__in=job_ids).delete()
    sweep_ids = set(jobs.exclude(sweep=None).values_list("sweep", flat=True))
    jobs.only("id").delete()
    Sweep.objects.filter(pk__in=sweep_ids, jobs=None).only("id").delete()
    return len(job_ids)
