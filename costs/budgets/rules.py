"""Where a budget stands, and which alerts that calls for. Pure."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

from costs import periods
from costs.accrual import ZERO
from costs.budgets.models import Budget, Cause, Period
from costs.budgets.reserves import Reserve
from costs.periods import DAY
from costs.reports.forecast import Pace


def span(period: str, day: date) -> tuple[date, date]:
    """The first and last day of the period that holds this day. A week begins on Monday."""
    if period == Period.WEEK:
        monday = day - day.weekday() * DAY
        return monday, monday + 6 * DAY
    if period == Period.MONTH:
        return periods.month_of(day), periods.month_end(day)
    if period == Period.YEAR:
        return date(day.year, 1, 1), date(day.year, 12, 31)
    first = date(day.year, day.month - (day.month - 1) % 3, 1)
    return first, periods.month_end(first.replace(month=first.month + 2))


class Trigger(NamedTuple):
    """A point at which an alert fires."""

    cause: str
    percent: int = 100


FULL = Trigger(Cause.THRESHOLD, 100)
BLOCKING = Trigger(Cause.USED_UP)


@dataclass(frozen=True)
class BudgetStatus:
    budget: Budget
    start: date
    end: date
    spent_usd: Decimal  # as on the spend pages
    assumed_usd: Decimal  # for use whose price is not known
    pace: Pace
    reserves: Sequence[Reserve] = ()  # A budget that only alerts has none.

    @property
    def used_usd(self) -> Decimal:
        return self.spent_usd + self.assumed_usd

    @property
    def left_usd(self) -> Decimal:
        return max(ZERO, self.budget.usd - self.used_usd)

    @cached_property
    def reserved_usd(self) -> Decimal:
        return sum((reserve.usd for reserve in self.reserves), ZERO)

    @property
    def available_usd(self) -> Decimal:
        return max(ZERO, self.left_usd - self.reserved_usd)

    def without(self, is_left_out: Callable[[Reserve], bool]) -> "BudgetStatus":
        return replace(self, reserves=[reserve for reserve in self.reserves if not is_left_out(reserve)])

    def refuses(self, need_usd: Decimal) -> bool:
        return self.blocks or (self.budget.is_enforced and need_usd > self.available_usd)

    @property
    def percent(self) -> int:
        """Rounded down, so that 100 means used up."""
        return int(self.used_usd * 100 / self.budget.usd)

    @property
    def is_used_up(self) -> bool:
        return self.used_usd >= self.budget.usd

    @property
    def blocks(self) -> bool:
        return self.is_used_up and self.budget.is_enforced

    @property
    def forecast_usd(self) -> Decimal:
        return self.used_usd + self.pace.still_to_come(self.end)

    @property
    def runs_out_on(self) -> date | None:
        """None if it lasts the period, or is used up already."""
        return None if self.is_used_up else self.pace.day_of_spending(self.left_usd, self.end)

    @property
    def renews_on(self) -> date:
        return self.end + DAY

    def has_reached(self, trigger: Trigger) -> bool:
        if trigger.cause == Cause.FORECAST:
            return self.is_used_up or self.forecast_usd > self.budget.usd
        return self.used_usd * 100 >= self.budget.usd * trigger.percent

    def triggers_reached(self) -> list[Trigger]:
        triggers = [Trigger(Cause.THRESHOLD, percent) for percent in self.budget.thresholds]
        if not self.is_used_up:  # after that, a forecast is no news
            triggers.append(Trigger(Cause.FORECAST))
        elif self.budget.is_enforced:
            triggers.append(BLOCKING)
        return [trigger for trigger in triggers if self.has_reached(trigger)]
