"""Which days cost far more than usual. Pure; docs/costs.md states the rule."""

from collections.abc import Iterable
from decimal import Decimal
from statistics import median
from typing import NamedTuple

HISTORY_DAYS = 28
FEWEST_DAYS = 10
SMALLEST_EXCESS_USD = Decimal(100)
DEVIATIONS = 5


class Usual(NamedTuple):
    usd: Decimal
    at_most_usd: Decimal


def usual_day(history: Iterable[Decimal]) -> Usual | None:
    """None with too little history. Medians are used, so that one earlier spike does not hide the next."""
    # Counting days without spend would make every working day of a part-time team unusual.
    days = [usd for usd in history if usd > 0]
    if len(days) < FEWEST_DAYS:
        return None
    middle = median(days)
    deviation = median(abs(usd - middle) for usd in days)
    return Usual(middle, middle + max(middle, DEVIATIONS * deviation, SMALLEST_EXCESS_USD))
