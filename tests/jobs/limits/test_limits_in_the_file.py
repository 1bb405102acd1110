from datetime import timedelta

import pytest

from gpuplatform.accounts.orgfile.apply import apply_file
from gpuplatform.core.problems import Refusal
from jobs.limits.in_force import Caps, in_force

pytestmark = pytest.mark.django_db


def test_nothing_holds_unless_it_is_set(org):
    rules = in_force(org.ranking.team_id, org.engineer.pk)
    assert (rules.default_duration, rules.default_cost, rules.approval_over_usd_per_hour) == (None,) * 3
    assert rules.team_caps == rules.user_caps == Caps()


def test_a_team_s_own_limits_come_before_the_organisation_s_key_by_key(org):
    text = f"""
limits: {{max_duration: 7d, default_duration: 1d, max_cost: $900, approval_over_usd_per_hour: "200"}}
teams: [{{name: search, limits: {{max_duration: 10h, max_gpus: 64, max_usd_per_hour: "300"}}}}]
users: [{{username: {org.engineer}, limits: {{max_gpus: 0}}}}]
"""
    assert "Changed max_duration of team search from nothing to 10h." in apply_file(text).changes
    assert apply_file(text).changes == []
    rules = in_force(org.ranking.team_id, org.engineer.pk)
    assert rules.max_duration == rules.default_duration == timedelta(hours=10)
    assert (rules.max_cost, rules.default_cost, rules.approval_over_usd_per_hour) == (900, 900, 200)
    assert (rules.team_caps, rules.user_caps) == (Caps(64, 300), Caps(0, None))
    others = in_force(None)
    assert (others.max_duration.days, others.default_duration.days, others.team_caps) == (7, 1, Caps())


def test_limits_that_are_given_are_whole_and_those_left_out_stay(org):
    apply_file("limits: {max_duration: 7d, max_cost: 5}")
    apply_file("limits: {max_cost: 5}")
    apply_file("teams: [{name: search}]")
    assert (in_force(None).max_duration, in_force(None).max_cost) == (None, 5)
    apply_file("limits: {}")
    assert in_force(None).max_cost is None


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("max_duration: 10", "has no unit"),
        ("max_duration: [1h]", "one value"),
        ("max_cost: 0", "from $0.01"),
        ("max_gpus: -1", "greater than or equal to 0"),
        ("default_cost: 6\n  max_cost: 5", "above the ceiling of $5.00"),
        ("max_durations: 1h", "Did you mean 'max_duration'"),
    ],
)
def test_a_wrong_limit_gets_an_error_on_its_line(org, line, said):
    with pytest.raises(Refusal) as refusal:
        apply_file(f"limits:\n  max_usd_per_hour: 9\n  {line}\n")
    [problem] = refusal.value.problems
    assert problem.line == 3
    assert said in problem.message
    assert in_force(None).team_caps == Caps()
