from datetime import date
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest

from costs.reports.forecast import pace_of
from tests.costs.support import at

GREENWICH = ZoneInfo("UTC")


@pytest.mark.parametrize(
    ("spent", "per_day"),
    [({}, 0), ({10: 5}, 5), ({9: 100, 10: 50}, 100), ({1: 999, 9: 100, 10: 50}, 20)],
    ids=["nothing", "one dear hour", "a new team", "a team that paused"],
)
def test_the_pace_is_the_mean_of_the_last_week(spent, per_day):
    by_day = {date(2026, 6, day): Decimal(usd) for day, usd in spent.items()}
    assert pace_of(by_day, date(2026, 6, 3), at("2026-06-10T12:00"), GREENWICH).usd_per_day == per_day


def test_a_pace_says_what_is_to_come_and_when_an_amount_is_gone():
    by_day = {date(2026, 6, 9): Decimal(150)}
    pace = pace_of(by_day, date(2026, 6, 3), at("2026-06-10T12:00"), GREENWICH)
    assert pace.still_to_come(date(2026, 6, 30)) == 2050
    assert pace.day_of_spending(Decimal(260), date(2026, 6, 30)) == date(2026, 6, 13)
    assert pace.day_of_spending(Decimal(3000), date(2026, 6, 30)) is None
