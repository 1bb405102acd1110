from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from costs.accrual import Meter, accrue
from costs.finance.cents import share_out, to_cents
from costs.periods import period_before
from costs.reports.forecast import pace_of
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
GREENWICH = ZoneInfo("UTC")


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


@given(st.lists(st.decimals(-1000, 1000, places=6), max_size=30))
def test_shared_out_cents_add_up_and_each_is_within_a_cent(amounts):
    cents = share_out(amounts)
    assert sum(cents) == to_cents(sum(amounts, Decimal(0)))
    assert all(abs(line - amount) < Decimal("0.01") for line, amount in zip(cents, amounts, strict=True))
    assert all(line == round(line, 2) for line in cents)


def test_the_largest_remainder_gets_the_odd_cent():
    assert [str(line) for line in share_out([Decimal("0.333"), Decimal("0.334"), Decimal("0.333")])] == [
        "0.33",
        "0.34",
        "0.33",
    ]


@pytest.mark.parametrize(
    ("period", "before"),
    [
        ("2026-03-01 2026-03-10", "2026-02-01 2026-02-10"),
        ("2026-03-01 2026-03-30", "2026-02-01 2026-02-28"),
        ("2026-02-01 2026-02-28", "2026-01-01 2026-01-31"),
        ("2026-03-09 2026-03-15", "2026-03-02 2026-03-08"),
    ],
)
def test_a_range_is_compared_with_the_like_before_it(period, before):
    assert period_before(*map(date.fromisoformat, period.split())) == tuple(
        map(date.fromisoformat, before.split())
    )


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
