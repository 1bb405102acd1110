"""Add the time since the last round to a job that has only gone on running. Pure.

This reads no past day, so a round costs the same at any age. After any other change, `difference` works the
whole job out again.
"""

from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from costs.ledger.difference import (
    Attribution,
    BillableAttempt,
    BillingCalendar,
    Booking,
    JobAccount,
    accrued,
)
from costs.periods import month_of


class RunningEntry(NamedTuple):
    booking: Booking
    posted_at: datetime


def advance(
    account: JobAccount, entries: Mapping[int, RunningEntry], calendar: BillingCalendar
) -> list[Booking] | None:
    """What takes the place of the account's running entries. None if more than the time has changed."""
    bookings = []
    for attempt in account.attempts:
        attribution, entry = account.attribution_of(attempt), entries.get(attempt.id)
        if entry is None or not _only_time_passed(attribution, attempt, entry, calendar):
            return None
        first, *later = accrued(attribution, attempt, calendar, since=entry.posted_at)
        bookings += [first._replace(amounts=first.amounts.plus(entry.booking.amounts)), *later]
    return bookings


def _only_time_passed(
    attribution: Attribution, attempt: BillableAttempt, entry: RunningEntry, calendar: BillingCalendar
) -> bool:
    booking = entry.booking
    is_unchanged = booking.fingerprint == attempt.fingerprint(calendar.zone)
    is_open = all(month < month_of(booking.key.usage_day) for month in calendar.closed_months)
    # A clock that was set back leaves an entry that is ahead of it, or one that takes time back.
    goes_forward = entry.posted_at < calendar.now and booking.amounts.seconds > 0
    return is_unchanged and booking.key.attribution == attribution and is_open and goes_forward
