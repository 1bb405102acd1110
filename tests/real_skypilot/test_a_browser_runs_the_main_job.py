"""The first file here by name, so that its job runs beside those that conftest.py starts."""

import pytest

from tests.support.main_path import walk_the_main_path
from tests.support.skypilot import USD_PER_GPU_HOUR

pytestmark = pytest.mark.skypilot


@pytest.mark.browser
def test_a_spec_typed_in_the_browser_runs_and_becomes_its_teams_spend(sky_stack, page):
    sky_stack.set_password("eng1", "a password for the browser")
    walk_the_main_path(
        page,
        sky_stack,
        login=("eng1", "a password for the browser"),
        cost_owner="search/ranking",
        usd_per_gpu_hour=USD_PER_GPU_HOUR,
        shared=sky_stack.rig.shared,
    )
