"""Posting very many ended jobs in one transaction, while live billing goes on.

Entries and cost records belong to one job each, so they are written without the ledger's lock. Only the
totals are shared. Their changes are summed here, and added under the lock just before the commit.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import date

from django.db import connection, transaction

from costs.accrual import NOTHING, Amounts
from costs.ledger import cost_records, storage
from costs.ledger.difference import Attribution, Booking, EntryKey, Terms, difference
from costs.ledger.posting import current_calendar, lock
from costs.models import Correction, ExpiredImportTotal
from costs.periods import month_of
from gpuplatform.core.locks import lock_for_transaction


class BulkChange:
    """Nobody else may post its jobs meanwhile."""

    def __init__(self) -> None:
        self.calendar = current_calendar()
        self._totals: dict[Booking, Amounts] = defaultdict(Amounts)

    def post(self, job_ids: list[int], correction: Correction | None = None) -> None:
        accounts, _ = storage.read(job_ids)
        self._save([each for account in accounts for each in difference(account, self.calendar)], correction)
        cost_records.refresh(job_ids)

    def erase(self, job_ids: list[int]) -> None:
        """As if they had never been posted. No closed month may have counted them."""
        accounts, _ = storage.read(job_ids)
        self._count(entry.negated() for account in accounts for entry in account.posted)
        storage.delete_entries(job_ids)

    def erase_expired(self, totals: Iterable[ExpiredImportTotal]) -> None:
        """The same for removed jobs, of which only these sums are left."""
        self._count(_as_booking(total, job_id=0).negated() for total in totals)

    def reverse_expired(
        self, totals: Iterable[ExpiredImportTotal], job_id: int, correction: Correction
    ) -> None:
        """Take back what closed months counted of removed jobs. The entries go to a job in their stead."""
        counted: dict[EntryKey, Amounts] = defaultdict(Amounts)
        first_day: dict[EntryKey, date] = {}
        for total in totals:
            key, day, amounts, *_ = _as_booking(total, job_id)
            counted[key] = counted[key].plus(amounts)
            first_day[key] = min(day, first_day.get(key, day))
        reversals = [
            self.calendar.booking(key, amounts).negated()._replace(reverses_day=first_day[key])
            for key, amounts in counted.items()
            if any(amounts)
        ]
        self._save(reversals, correction)
        cost_records.refresh([job_id])

    def _save(self, bookings: list[Booking], correction: Correction | None) -> None:
        storage.save_entries(bookings, self.calendar.now, correction)
        self._count(bookings)

    def _count(self, bookings: Iterable[Booking]) -> None:
        for booking in bookings:
            total = _total_of(booking)
            self._totals[total] = self._totals[total].plus(booking.amounts)

    def add_to_totals(self) -> None:
        by_month: dict[Booking, Amounts] = defaultdict(Amounts)
        for total, amounts in self._totals.items():
            key = total.key._replace(usage_day=month_of(total.key.usage_day))
            month = total._replace(key=key, day=month_of(total.day))
            by_month[month] = by_month[month].plus(amounts)
        daily, monthly = _as_json(self._totals), _as_json(by_month)
        connection.check_constraints()  # Or the commit would check every row while the lock is held.
        lock()
        storage.add_to_totals(daily, monthly)


@contextmanager
def bulk_change() -> Iterator[BulkChange]:
    """One transaction. Bulk changes take turns, and no month closes during one."""
    with transaction.atomic():
        exclude_bulk_changes(wait=True)
        change = BulkChange()
        yield change
        change.add_to_totals()


def exclude_bulk_changes(wait: bool) -> bool:
    """Until this transaction ends. Do not wait while holding the ledger's lock, which they need."""
    return lock_for_transaction("bulk change of the ledger", wait)


def _total_of(booking: Booking) -> Booking:
    """The booking without its amounts, and without what no total has."""
    attribution, terms, usage_day = booking.key
    key = EntryKey(
        Attribution(0, attribution.team_id, attribution.cost_owner_id, user_id=None, username=""),
        terms._replace(attempt_id=None, usd_per_gpu_hour=None),
        usage_day,
    )
    return Booking(key, booking.day, NOTHING, reverses_day=booking.reverses_day)


def _as_json(totals: dict[Booking, Amounts]) -> str:
    return storage.as_json(total._replace(amounts=amounts) for total, amounts in totals.items())


def _as_booking(total: ExpiredImportTotal, job_id: int) -> Booking:
    key = EntryKey(
        Attribution(job_id, total.team_id, total.cost_owner_id, user_id=None, username=""),
        Terms(None, total.provider, total.accelerator, total.spot, total.priced, total.estimated),
        total.usage_day,
    )
    amounts = Amounts(total.seconds, total.gpu_hours, total.usd, total.saved_usd)
    return Booking(key, total.day, amounts, reverses_day=total.reverses_day)
