import pytest

from tests.costs.support import at


@pytest.fixture(autouse=True)
def in_july(time_machine):
    time_machine.move_to(at("2026-07-10T12:00"), tick=False)
