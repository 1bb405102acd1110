"""Billing days and months, which begin at midnight in the organisation's time zone. Pure."""

from calendar import monthrange
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

DAY = timedelta(days=1)


@lru_cache(maxsize=4096)
def midnight(day: date, zone: ZoneInfo) -> datetime:
    """In UTC, because Python subtracts two times of one zone as if no clock ever changed."""
    return datetime.combine(day, time.min, zone).astimezone(UTC)


def day_of(moment: datetime, zone: ZoneInfo) -> date:
    return moment.astimezone(zone).date()


def week_of(day: date) -> date:
    """A week is known by its Monday."""
    return day - day.weekday() * DAY


def month_of(day: date) -> date:
    """A month is known by its first day."""
    return day.replace(day=1)


def next_month(day: date) -> date:
    return month_of(month_of(day) + 31 * DAY)


def previous_month(day: date) -> date:
    return month_of(month_of(day) - DAY)


def month_end(day: date) -> date:
    return day.replace(day=monthrange(day.year, day.month)[1])


def days(start: date, end: date) -> Iterator[date]:
    return (start + offset * DAY for offset in range((end - start).days + 1))


def months(start: date, end: date) -> Iterator[date]:
    month = month_of(start)
    while month <= end:
        yield month
        month = next_month(month)


def period_before(start: date, end: date) -> tuple[date, date]:
    """What a range is compared with: the same days of the month before, or else as many days before it."""
    if start.day == 1 and month_of(end) == start:
        earlier = previous_month(start)
        last = start - DAY
        return earlier, last if end == month_end(end) else min(earlier + (end - start), last)
    return start - (end - start) - DAY, start - DAY


def booking_day(usage_day: date, current_day: date, closed: frozenset[date]) -> date:
    """Usage counts on its own day, unless that month is closed: then it counts today."""
    if month_of(usage_day) not in closed:
        return usage_day
    # Today can lie in a closed month for some hours after the time zone was moved west.
    while month_of(current_day) in closed:
        current_day = next_month(current_day)
    return current_day
