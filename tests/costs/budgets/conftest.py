import pytest
import time_machine

from tests.costs.support import at


@pytest.fixture
def clock():
    """Late in the month, so that little is still to come and no forecast passes a budget unasked."""
    with time_machine.travel(at("2026-03-31T20:00"), tick=False) as traveller:
        yield traveller
