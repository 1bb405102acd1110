"""Where spend is heading, if the coming days are like the last seven."""

from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import NamedTuple
from zoneinfo import ZoneInfo

from django.utils import timezone

from costs.accrual import ZERO
from costs.periods import DAY, day_of, midnight
from costs.reports import totals
from costs.reports.selection import Selection
from gpuplatform.accounts.models import Organisation
from gpuplatform.core.money import to_micro

WINDOW_DAYS = 7


def _days(length: timedelta) -> Decimal:
    return Decimal(length // timedelta(seconds=1)) / 86_400


class Pace(NamedTuple):
    usd_per_day: Decimal
    now: datetime
    zone: ZoneInfo

    def still_to_come(self, last_day: date) -> Decimal:
        """From now to the end of that day."""
        return to_micro(self.usd_per_day * max(ZERO, _days(midnight(last_day + DAY, self.zone) - self.now)))

    def day_of_spending(self, usd: Decimal, last_day: date) -> date | None:
        """The day on which this much more is gone; None if not by `last_day`."""
        if usd <= 0:
            return day_of(self.now, self.zone)
        if usd >= self.still_to_come(last_day):
            return None
        return day_of(self.now + timedelta(seconds=int(usd / self.usd_per_day * 86_400)), self.zone)


def pace_of(usd_by_day: dict[date, Decimal], since: date, now: datetime, zone: ZoneInfo) -> Pace:
    """The daily mean from `since`, or from a later first spend. It spans a day at least."""
    first = min((day for day, usd in usd_by_day.items() if usd), default=since)
    elapsed = max(Decimal(1), _days(now - midnight(max(first, since), zone)))
    spent = sum((usd for day, usd in usd_by_day.items() if day >= since), ZERO)
    return Pace(max(ZERO, to_micro(spent / elapsed)), now, zone)


def pace(selection: Selection) -> Pace:
    """Of the selection's jobs in the last seven days and today, whatever its own dates."""
    now, zone = timezone.now(), Organisation.current().zone
    today = day_of(now, zone)
    window_start = today - WINDOW_DAYS * DAY
    # The week before tells a team that paused from one that has only just begun.
    recent = selection.but(start=window_start - WINDOW_DAYS * DAY, end=today, corrections=False)
    by_day = totals.breakdown(recent, "day")
    usd_by_day = {date.fromisoformat(day): spend.jobs_usd for (day,), spend in by_day.items()}
    return pace_of(usd_by_day, window_start, now, zone)
