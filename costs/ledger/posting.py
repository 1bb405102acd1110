"""Bring the ledger up to date with the attempts. Posting twice adds nothing."""

from collections.abc import Iterable
from datetime import timedelta

from django.db import transaction
from django.db.models import F, Q
from django.utils import timezone

from costs import clock
from costs.ledger import cost_records, running, storage
from costs.ledger.difference import BillingCalendar, difference
from costs.models import Correction, Entry, ExpiredUsage, Statement
from gpuplatform.accounts.models import Organisation
from gpuplatform.core.bulk import batches
from gpuplatform.core.locks import lock_for_transaction
from jobs.models import Attempt, Job
from jobs.states import ENDED, State

BATCH = 2000
LONGEST_BUDGET_PERIOD = timedelta(days=366)


def lock(wait: bool = True) -> bool:
    """Be the ledger's one writer until this transaction ends. No month closes meanwhile."""
    return lock_for_transaction("ledger", wait)


def post(job_ids: Iterable[int], correction: Correction | None = None, wait: bool = True) -> None:
    """Append what these jobs cost minus what is posted for them, a batch to a transaction.

    Without `wait`, a busy ledger leaves the jobs to the next round of `post_due`.
    """
    for batch in batches(job_ids, BATCH):
        with transaction.atomic():
            if lock(wait):
                _post(batch, correction)


def _post(job_ids: list[int], correction: Correction | None) -> None:
    # Flags first: a change committed before this is read below, and a later one sets its flag again.
    storage.clear_flags(job_ids)
    accounts, were_running = storage.read(job_ids)
    calendar = current_calendar()
    bookings = [booking for account in accounts for booking in difference(account, calendar)]
    if correction:  # A running entry is rewritten, and would lose its author and reason.
        bookings = [booking._replace(running=False) for booking in bookings]
    if changed := {booking.key.attribution.job_id for booking in bookings + were_running}:
        storage.write(bookings, were_running, calendar.now, correction)
        cost_records.refresh(sorted(changed))
    cost_records.copy_states(job_ids)


def current_calendar() -> BillingCalendar:
    closed_months = frozenset(Statement.objects.values_list("month", flat=True))
    return BillingCalendar(timezone.now(), Organisation.current().zone, closed_months)


@transaction.atomic
def _advance(job_ids: list[int]) -> list[int]:
    """Post the jobs that have only gone on running, and return the others."""
    lock()
    accounts = storage.read_accounts(job_ids, Attempt.objects.filter(needs_posting=True))
    entries = storage.read_running([attempt.id for each in accounts.values() for attempt in each.attempts])
    calendar = current_calendar()
    bookings, were_running, others = [], [], []
    for job_id, account in accounts.items():
        if advanced := running.advance(account, entries, calendar):
            bookings += advanced
            were_running += [entries[attempt.id].booking for attempt in account.attempts]
        else:
            others.append(job_id)
    if bookings:
        changes = storage.write(bookings, were_running, calendar.now, None)
        cost_records.add(changes, calendar.now)
    return others


def post_due() -> None:
    """Running attempts, changed ones, and jobs that have just ended without any."""
    flagged = Attempt.objects.filter(needs_posting=True).order_by().values_list("job_id", flat=True)
    for batch in batches(sorted(set(flagged)), BATCH):
        post(_advance(batch))
    post_unrecorded(within=timedelta(hours=1))


def post_unrecorded(within: timedelta | None = None) -> None:
    """A job that never got a machine, or failed after it had lost them, has no attempt to flag it."""
    unrecorded = Q(cost_record=None) | Q(state=State.FAILED, cost_record__failed=False)
    ended = Job.objects.filter(unrecorded, state__in=ENDED, ended_at__isnull=False)
    if within:
        ended = ended.filter(ended_at__gte=timezone.now() - within)
    post(ended.values_list("id", flat=True))


@transaction.atomic
def forget(job_ids: list[int]) -> None:
    """For retention, in the transaction that deletes these jobs. Daily totals and recent use by user stay."""
    lock()
    post(set(Attempt.objects.filter(job__in=job_ids, needs_posting=True).values_list("job_id", flat=True)))
    recent = Entry.objects.filter(job__in=job_ids, usage_day__gte=clock.today() - LONGEST_BUDGET_PERIOD)
    columns = ["user_id", "username", "usage_day", "priced", "seconds", "gpu_hours", "usd"]
    kept = recent.values(*columns, imported_in_id=F("job__import_id"))
    ExpiredUsage.objects.bulk_create(ExpiredUsage(**entry) for entry in kept)
    storage.keep_import_totals(job_ids)
    storage.keep_cluster_usage(job_ids)
    storage.delete_entries(job_ids)


def forget_expired_usage() -> None:
    ExpiredUsage.objects.filter(usage_day__lt=clock.today() - LONGEST_BUDGET_PERIOD).delete()
