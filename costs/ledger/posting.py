"""Bring the ledger up to date with the attempts. Posting twice adds nothing."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta

import pgtrigger
from django.db import transaction
from django.utils import timezone

from costs.ledger import storage
from costs.ledger.difference import Account, Books
from costs.models import Correction, CostRecord, Entry, Statement
from costs.reports import records
from gpuplatform.accounts.models import Organisation
from gpuplatform.core.bulk import batches, without_waiting
from gpuplatform.core.locks import lock_for_transaction
from jobs.models import Attempt, Job
from jobs.states import ENDED

BATCH = 2000


def lock(wait: bool = True) -> bool:
    """Be the ledger's one writer until this transaction ends."""
    return lock_for_transaction("ledger", wait)


def books_now() -> Books:
    """They hold while the caller has the lock, without which no month closes."""
    closed = frozenset(Statement.objects.values_list("month", flat=True))
    return Books(timezone.now(), Organisation.current().zone, closed)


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
    books = books_now()
    booked = books.owed(accounts)
    if correction:  # a running entry is rewritten, and would lose its author and reason
        booked = [(day, line._replace(running=False)) for day, line in booked]
    storage.write(booked, were_running, books.now, correction)
    if changed := {line.owner.job_id for _, line in [*booked, *were_running]}:
        records.refresh(sorted(changed))


class FirstPosting:
    """`post` for an import's ended jobs, worked out with no query, even before they are stored."""

    def __init__(self, accounts: list[Account], books: Books) -> None:
        self._booked, self._now = books.owed(accounts), books.now
        self._job_ids = [account.owner.job_id for account in accounts]
        self._days = {day for day, _ in self._booked}

    @contextmanager
    def under_way(self) -> Iterator[None]:
        """The block runs while PostgreSQL sums up totals and records. A query in it would wait for that."""
        storage.append(self._booked, self._now)
        with without_waiting():
            storage.total_first_entries(self._job_ids, self._days)
            records.add(self._job_ids)
            yield


def post_due() -> None:
    """Running attempts, changed ones, and jobs that have just ended without any."""
    flagged = Attempt.objects.filter(needs_posting=True).order_by().values_list("job_id", flat=True)
    post(sorted(set(flagged)))
    post_unrecorded(within=timedelta(hours=1))


def post_unrecorded(within: timedelta | None = None) -> None:
    """A job that never got a machine has no attempt to flag it."""
    ended = Job.objects.filter(state__in=ENDED, ended_at__isnull=False, cost_record=None)
    if within:
        ended = ended.filter(ended_at__gte=timezone.now() - within)
    post(ended.values_list("id", flat=True))


@transaction.atomic
def forget(job_ids: list[int]) -> None:
    """For retention, in the transaction that deletes these jobs. Their daily totals stay."""
    lock()
    post(set(Attempt.objects.filter(job__in=job_ids, needs_posting=True).values_list("job_id", flat=True)))
    with pgtrigger.ignore("costs.Entry:append_only"):
        Entry.objects.filter(job__in=job_ids).delete()
    CostRecord.objects.filter(job__in=job_ids).delete()
