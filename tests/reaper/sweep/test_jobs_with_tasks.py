"""Each task is measured by itself, and a job is stopped only if all of them are idle."""

import json
from decimal import Decimal

import pytest
import time_machine

from costs import ledger
from costs.reports.selection import Selection
from jobs.states import State
from reaper import waste
from reaper.models import DailyUse, TeamRule
from reaper.replay.trial import try_rules
from reaper.team_rules import TeamRules
from tests.support.gpus import START, at, is_stopped, record, sweep_at, watch_of
from tests.support.organisation import api_as, make_attempt, make_job, make_task


@pytest.fixture
def job(org):
    return make_job(org.engineer, org.ranking)


def member(job, name, owner, *scripts, rate="3", **fields):
    """All members' machines have one host name, as on a shared node."""
    task = make_task(job, name, owner, **fields)
    make_attempt(job, START, usd_per_hour=rate, task=task, gpus=len(scripts))
    record(job, *scripts, task=task)
    return task


def test_a_group_whose_members_all_idle_is_stopped(org, job):
    member(job, "trainer", org.ranking, 0, 0)
    member(job, "evaluator", org.ranking, 1, rate="2")
    sweep_at(90, 105)
    assert is_stopped(job)
    assert job.idle_stop.usd_per_hour == 5
    assert "evaluator: Its GPU stayed" in job.stop_detail


@pytest.mark.parametrize("scripts", [(0, 90), (90, 0)])
def test_one_working_member_keeps_the_group_and_the_other_counts_as_waste(org, job, scripts):
    for name, script in zip(("first", "second"), scripts, strict=True):
        member(job, name, org.ranking, script, rate="7" if script else "2")
    sweep_at(90, 105, 120)
    watch = watch_of(job)
    assert (watch.condition, watch.warned_at, is_stopped(job)) == ("partial", None, False)
    assert (watch.usd_per_hour, watch.wasted_usd_per_hour, watch.wasted_gpus) == (9, 2, 1)
    with time_machine.travel(at(180)):
        assert try_rules(TeamRules.saved()).stops == []


def test_a_member_without_readings_is_not_judged_by_anothers(org, job):
    member(job, "trainer", org.ranking, 0)
    make_attempt(job, START, task=make_task(job, "silent", org.ranking))
    sweep_at(90, 105)
    assert not is_stopped(job)
    assert "silent: No GPU metrics" in watch_of(job).reason


@pytest.mark.parametrize(
    ("other", "stopped"),
    [
        ({"state": State.RUNNING}, False),
        ({"state": State.RUNNING, "is_auxiliary": True}, True),
        ({"state": State.RECOVERING, "is_auxiliary": True}, False),
        ({"state": State.QUEUED}, True),
        ({"state": State.SUCCEEDED}, True),
    ],
)
def test_a_task_without_gpus_keeps_the_job_while_it_works_or_is_awaited(org, job, other, stopped):
    member(job, "trainer", org.ranking, 0)
    make_task(job, "other", org.ranking, **other)
    sweep_at(90, 105)
    assert is_stopped(job) == stopped


@pytest.mark.parametrize("rule", [{"mode": "warn"}, {"window_minutes": 170}, {"grace_minutes": 60}])
def test_the_most_lenient_rule_of_the_members_teams_holds(org, job, rule):
    TeamRule.objects.create(team=org.vision, **rule)
    member(job, "trainer", org.ranking, 0)
    member(job, "evaluator", org.detection, 0)
    sweep_at(90, 105, 120)
    assert not is_stopped(job)


def test_a_team_finds_the_idle_job_in_which_it_has_a_task(org, job, client):
    member(job, "trainer", org.ranking, 0)
    member(job, "evaluator", org.detection, 0)
    sweep_at(90)
    assert len(api_as(org.admin).get("/api/v1/reaper/idle/?team=vision").json()["results"]) == 1
    client.force_login(org.admin)
    assert client.get("/reaper/?team=vision").context["idle"]["jobs"] == 1


def test_waste_goes_to_the_team_of_the_idle_task(org, job):
    member(job, "trainer", org.ranking, 90)
    member(job, "evaluator", org.detection, 0, rate="2")
    with time_machine.travel(at(180)):
        waste.tally()
        ledger.post_due()
    by_team = {team: use.idle_usd for team, use in waste.grouped(DailyUse.objects.all(), "team", 9)}
    assert by_team == {"vision": 6, "search": 0}
    assert waste.total(waste.selected(Selection(team="search"))).mean == 90
    assert waste.total(waste.selected(Selection(viewer=org.other_lead))).idle_usd == 6


def test_the_chart_names_each_tasks_gpus_and_adds_up_dollars_that_run_at_once(org, job, client):
    member(job, "trainer", org.ranking, 90)
    member(job, "evaluator", org.ranking, 0, rate="2")
    with time_machine.travel(at(180), tick=False):
        client.force_login(org.engineer)
        figure = client.get(f"/reaper/jobs/{job.pk}/panel/").context["figure"]
    bars, dollars, *lines = json.loads(figure)["data"]
    assert bars["y"] == ["trainer", "evaluator"]
    assert list(map(Decimal, dollars["y"])) == [0, 15]
    assert {line["name"] for line in lines} == {"trainer GPU 0", "evaluator GPU 0"}
