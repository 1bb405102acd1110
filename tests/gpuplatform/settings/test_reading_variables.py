import re

import pytest
from django.core.exceptions import ImproperlyConfigured

from gpuplatform.settings.environment import env
from tests.support.needs import ROOT

SET_BY_UP = {"GPUPLATFORM_UP_BUBBLEWRAP", "GPUPLATFORM_UP_HOST", "GPUPLATFORM_UP_PID"}


@pytest.mark.parametrize(
    ("kind", "text", "default", "value"),
    [
        ("int", "", 8, 8),
        ("int", " 12 ", 8, 12),
        ("bool", "", True, True),
        ("bool", "Off", True, False),
        ("bool", "YES", False, True),
        ("str", "", "a source", ""),
        ("str", "$tarts with a dollar", "", "$tarts with a dollar"),
    ],
)
def test_a_value_is_read_as_meant(monkeypatch, kind, text, default, value):
    monkeypatch.setenv("SOME_SETTING", text)
    assert getattr(env, kind)("SOME_SETTING", default) == value


@pytest.mark.parametrize(
    ("kind", "text"), [("int", "8h"), ("int", "-1"), ("int", "9" * 30), ("bool", "ture")]
)
def test_a_wrong_value_is_named(monkeypatch, kind, text):
    monkeypatch.setenv("SOME_SETTING", text)
    with pytest.raises(ImproperlyConfigured, match="SOME_SETTING must be"):
        getattr(env, kind)("SOME_SETTING", 0)


def test_the_manual_lists_every_variable_that_is_read_and_no_other():
    files = [*ROOT.glob("gpuplatform/settings/*.py"), *ROOT.glob("gpuplatform/runtime/*.py")]
    reading = r'(?:env\.\w+|_number|environ\.get|environment\.setdefault)\(\s*"([A-Z_]+)"'
    read = {name for file in files for name in re.findall(reading, file.read_text())}
    table = (ROOT / "docs" / "operating.md").read_text().partition("## Settings")[2]
    first_cells = " ".join(re.findall(r"^\|([^|]+)", table, re.MULTILINE))
    assert set(re.findall(r"`([A-Z_]+)`", first_cells)) == read - SET_BY_UP - {"PYTHONPATH", "XDG_CACHE_HOME"}
