"""What a span of machine time amounts to on each day. Pure."""

from collections.abc import Iterator
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import NamedTuple
from zoneinfo import ZoneInfo

from costs.periods import DAY, day_of, midnight
from gpuplatform.core.money import to_micro

MICROSECOND = timedelta(microseconds=1)
MICROSECONDS_PER_HOUR = Decimal(3_600_000_000)
ZERO = Decimal(0)


class Amounts(NamedTuple):
    seconds: int = 0
    gpu_hours: Decimal = ZERO
    usd: Decimal = ZERO
    saved_usd: Decimal = ZERO  # by spot against on demand, or else by an agreed price against the list

    def plus(self, other: "Amounts") -> "Amounts":
        return self.minus(NOTHING.minus(other))

    def minus(self, other: "Amounts") -> "Amounts":
        return Amounts(
            seconds=self.seconds - other.seconds,
            gpu_hours=self.gpu_hours - other.gpu_hours,
            usd=self.usd - other.usd,
            saved_usd=self.saved_usd - other.saved_usd,
        )


NOTHING = Amounts()


class Meter(NamedTuple):
    """What one hour adds."""

    gpus: Decimal
    usd: Decimal
    saved_usd: Decimal = ZERO

    def after(self, length: timedelta) -> Amounts:
        elapsed = length // MICROSECOND
        return Amounts(
            seconds=(elapsed + 500_000) // 1_000_000,
            gpu_hours=to_micro(self.gpus * elapsed / MICROSECONDS_PER_HOUR),
            usd=to_micro(self.usd * elapsed / MICROSECONDS_PER_HOUR),
            saved_usd=to_micro(self.saved_usd * elapsed / MICROSECONDS_PER_HOUR),
        )


def meter_for(
    gpus: Decimal, usd_per_hour: Decimal | None, undiscounted_usd_per_hour: Decimal | None
) -> Meter:
    if usd_per_hour is None:
        return Meter(gpus, ZERO)
    if undiscounted_usd_per_hour is not None:
        return Meter(gpus, usd_per_hour, undiscounted_usd_per_hour - usd_per_hour)
    return Meter(gpus, usd_per_hour)


def rate_per_gpu(usd_per_hour: Decimal | None, gpus: Decimal) -> Decimal | None:
    return to_micro(usd_per_hour / gpus) if usd_per_hour is not None and gpus else None


def accrue(
    meter: Meter, start: datetime, end: datetime, zone: ZoneInfo, since: datetime | None = None
) -> Iterator[tuple[date, Amounts]]:
    """Read the meter at each midnight and subtract, so that the days add up to the whole, rounded once.

    With `since`, only what the meter has added from then on.
    """
    reached = since or start
    day, before = day_of(reached, zone), meter.after(reached - start)
    while reached < end:
        until = min(end, midnight(day + DAY, zone))
        if until > reached:  # a clock change can swallow a day
            reading = meter.after(until - start)
            yield day, reading.minus(before)
            reached, before = until, reading
        day += DAY
