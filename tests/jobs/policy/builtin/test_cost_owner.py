import pytest

from jobs.submit import preview
from tests.support.fake_backend import spec_text

NO_OWNER = "name: train\nresources: {accelerators: 'H100:1'}\nrun: echo\n"


def test_a_job_without_one_is_refused_with_the_valid_ones(org):
    (problem,) = preview(NO_OWNER, org.engineer).problems
    assert problem.code == "cost_owner_missing"
    assert problem.message.endswith("one of: search/ranking.")


@pytest.mark.parametrize("owner", ["vision/detection", "nobody"])
def test_one_that_is_not_of_the_submitters_teams_is_refused_on_its_line(org, owner):
    (problem,) = preview(spec_text(owner=owner), org.engineer).problems
    assert (problem.code, problem.line) == ("cost_owner_invalid", 2)
    assert problem.message.endswith("one of: search/ranking.")


def test_a_retired_one_takes_no_new_jobs(org):
    org.ranking.is_active = False
    org.ranking.save()
    assert "in no team that has one" in preview(spec_text(), org.engineer).problems[0].message


def test_later_policies_still_speak_after_a_refusal(org):
    outcomes = preview(NO_OWNER, org.engineer).result.outcomes
    assert outcomes[0].verdict == "refused"
    assert "placement" in [outcome.policy for outcome in outcomes]
