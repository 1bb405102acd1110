from decimal import Decimal

import pytest

from jobs.catalog.placement import VirtualInstanceType
from jobs.spec.model import Accelerator


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("4CPU--16GB--A100-80GB:8", VirtualInstanceType(4, 16, Accelerator("A100-80GB", Decimal(8)))),
        ("0.5CPU--2GB", VirtualInstanceType(Decimal("0.5"), 2, None)),
        ("1.2.3CPU--2GB", None),
        ("4CPU--16GB--H200", None),
        ("p5.48xlarge", None),
    ],
)
def test_a_virtual_instance_type_spells_out_its_resources(text, expected):
    assert VirtualInstanceType.parse(text) == expected
