"""How much of its limits a job has used. Only its attempts count, so waiting and recovering use nothing."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal

from jobs.models import Attempt, Job

MICROSECOND = timedelta(microseconds=1)
HOUR = timedelta(hours=1) // MICROSECOND


@dataclass(frozen=True)
class Usage:
    held: timedelta  # Tasks that run at once count once.
    usd: Decimal  # of all tasks
    usd_per_hour: Decimal  # of what it holds now
    unpriced: timedelta  # held at no known price, and so missing from `usd`
    is_holding: bool
    is_holding_unpriced: bool


def usage_of(job: Job, attempts: Iterable[Attempt], now: datetime) -> Usage:
    """Machines without a price count at the job's quote, if it has one."""
    periods, unpriced = [], []
    usd = usd_per_hour = Decimal(0)
    is_holding = is_holding_unpriced = False
    for attempt in attempts:
        period = (attempt.started_at, max(attempt.started_at, attempt.ended_at or now))
        periods.append(period)
        is_open = attempt.ended_at is None
        is_holding |= is_open
        rate = job.quoted_usd_per_hour if attempt.usd_per_hour is None else attempt.usd_per_hour
        if rate is None:
            unpriced.append(period)
            is_holding_unpriced |= is_open
            continue
        usd += rate * ((period[1] - period[0]) // MICROSECOND) / HOUR
        if is_open:
            usd_per_hour += rate
    return Usage(_covered(periods), usd, usd_per_hour, _covered(unpriced), is_holding, is_holding_unpriced)


def _covered(periods: list[tuple[datetime, datetime]]) -> timedelta:
    total, counted_until = timedelta(0), None
    for start, end in sorted(periods):
        counted_until = max(start, counted_until or start)
        if end > counted_until:
            total += end - counted_until
            counted_until = end
    return total


@dataclass(frozen=True)
class Meter:
    """One of a job's limits, with how far it is used."""

    key: str
    limit: timedelta | Decimal
    used: timedelta | Decimal
    share: float  # from 0, and 1 at the limit
    hours_left: float | None  # None while none of it is being used

    @property
    def is_near(self) -> bool:
        """Its last tenth. Where that would be very short, its last quarter of an hour or its second half."""
        if self.hours_left is None:
            return False
        return self.share >= 0.9 or (self.share >= 0.5 and self.hours_left <= 0.25)


def meters_of(job: Job, usage: Usage) -> list[Meter]:
    meters = []
    if job.max_duration:
        hours = (job.max_duration - usage.held) / timedelta(hours=1) if usage.is_holding else None
        meters.append(
            Meter("max_duration", job.max_duration, usage.held, usage.held / job.max_duration, hours)
        )
    if job.max_cost:
        hours = float((job.max_cost - usage.usd) / usage.usd_per_hour) if usage.usd_per_hour else None
        meters.append(Meter("max_cost", job.max_cost, usage.usd, float(usage.usd / job.max_cost), hours))
    return meters
