from decimal import Decimal

from hypothesis import given
from hypothesis import strategies as st

from costs.finance.cents import share_out, to_cents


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
