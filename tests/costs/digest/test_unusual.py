from decimal import Decimal

import pytest

from costs.digest.unusual import usual_day


@pytest.mark.parametrize(
    ("history", "at_most"),
    [
        pytest.param([500] * 9 + [0] * 19, None, id="new"),
        pytest.param([2] * 28, 102, id="tiny"),
        pytest.param([500] * 28, 1000, id="steady"),
        pytest.param([500] * 12 + [0] * 16, 1000, id="three days a week"),
        pytest.param([500] * 25 + [90_000] * 3, 1000, id="earlier spikes"),
        pytest.param([100, 500, 900] * 9, 2500, id="uneven"),
    ],
)
def test_the_most_that_a_usual_day_costs(history, at_most):
    usual = usual_day(map(Decimal, history))
    assert (usual and usual.at_most_usd) == at_most
