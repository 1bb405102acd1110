import pytest

from tests.support.main_path import walk_the_main_path

# A team of its own, so that the job is among the costliest whatever else ran on the shared stack.
TEAM = """
users: [{username: walker}]
teams: [{name: walkers, cost_owners: [walkers/general], members: [walker]}]
"""


@pytest.mark.slow
@pytest.mark.browser
def test_a_spec_typed_in_the_browser_runs_locally_and_becomes_its_teams_spend(local_stack, page, tmp_path):
    login = ("walker", "a password for the browser")
    local_stack.apply(TEAM)
    local_stack.set_password(*login)
    walk_the_main_path(page, local_stack, login, "walkers/general", "3.00", shared=tmp_path)
