from datetime import date

import pytest

from costs.periods import period_before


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
