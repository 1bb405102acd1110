from decimal import Decimal

import pytest

from gpuplatform.core.money import parse_dollars
from tests.support.specs import accepted


@pytest.mark.parametrize("text", ["1200.50", "$1200.5", "US$ 1,200.50", "1 200.50 USD"])
def test_a_spec_takes_every_spelling_of_dollars(text):
    assert parse_dollars(text) == Decimal("1200.5")
    assert accepted(resources=f"\n  max_hourly_cost: {text}").requests[0].max_hourly_cost == Decimal("1200.5")


@pytest.mark.parametrize("text", ["2,50", "10,000", "1.000,00", "NaN", "1e9", "$", "€5"])
def test_what_is_not_plainly_dollars_is_refused(text):
    with pytest.raises(ValueError, match="Write it like"):
        parse_dollars(text)
