from datetime import UTC, datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from costs.accrual import Meter, accrue
from tests.costs.support import at

# With a half-hour change, a change at midnight, and a day that never was.
ZONES = [
    "UTC",
    "America/New_York",
    "Australia/Lord_Howe",
    "America/Havana",
    "America/Santiago",
    "Pacific/Apia",
]


@given(
    start=st.datetimes(datetime(2011, 1, 1), datetime(2012, 12, 1), timezones=st.just(UTC)),  # noqa: DTZ001
    length=st.timedeltas(timedelta(0), timedelta(days=200)),
    rate=st.decimals(0, 5000, places=6),
    zone=st.sampled_from(ZONES),
)
def test_the_days_add_up_to_the_whole_rounded_once(start, length, rate, zone):
    days = list(accrue(Meter(Decimal(8), rate), start, start + length, ZoneInfo(zone)))
    exact = Fraction(rate) * Fraction(length // timedelta(microseconds=1), 3_600_000_000)
    assert abs(Fraction(sum(amounts.usd for _, amounts in days)) - exact) <= Fraction(1, 2_000_000)
    assert [day for day, _ in days] == sorted({day for day, _ in days})
    assert all(0 <= amounts.seconds <= 25 * 3600 for _, amounts in days)


@pytest.mark.parametrize(
    ("start", "hours"), [("2026-03-07T05:00", [24, 23, 24, 1]), ("2026-10-31T04:00", [24, 25, 23])]
)
def test_a_day_with_a_clock_change_has_its_real_hours(start, hours):
    days = accrue(
        Meter(Decimal(1), Decimal(1)),
        at(start),
        at(start) + timedelta(hours=72),
        ZoneInfo("America/New_York"),
    )
    assert [amounts.usd for _, amounts in days] == hours
