import re
from importlib import import_module

import pytest

from tests.support.needs import ROOT

RUNNABLE = sorted(path.stem for path in (ROOT / "benchmarks").glob("*.py") if "Targets()" in path.read_text())
RUNNABLE.remove("targets")


@pytest.mark.parametrize("name", RUNNABLE)
def test_a_benchmark_loads_and_is_in_the_manual(name):
    assert callable(import_module(f"benchmarks.{name}").main)
    assert re.search(rf"^\| `{name}\b", (ROOT / "docs" / "benchmarks.md").read_text(), re.MULTILINE)
