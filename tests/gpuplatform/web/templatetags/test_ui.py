from decimal import Decimal

import pytest
from django.template import engines


@pytest.mark.parametrize(
    ("amount", "shown"),
    [("0.001002", "&lt;$0.01"), ("-0.004", "-&lt;$0.01"), ("0.19", "$0.19"), ("0", "$0.00")],
)
def test_every_amount_has_two_decimals_and_a_small_one_does_not_read_as_free(amount, shown):
    assert engines["django"].from_string("{{ usd|dollars }}").render({"usd": Decimal(amount)}) == shown


def test_a_name_from_the_code_reads_as_a_label():
    assert engines["django"].from_string("{{ name|words }}").render({"name": "own_gpus"}) == "Own GPUs"
