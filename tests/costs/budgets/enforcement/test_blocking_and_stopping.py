from datetime import timedelta

import pytest
from django.utils import timezone

from costs import ledger
from costs.budgets import changes
from costs.budgets.enforcement import stopping
from costs.budgets.enforcement.check import check_all
from costs.budgets.models import Budget
from gpuplatform.accounts.models import AuditEvent
from gpuplatform.core.problems import Refusal
from gpuplatform.notifications.models import Event
from jobs.models import Job, Origin
from jobs.states import State
from jobs.status_text import describe
from jobs.submit import preview, submit
from tests.costs.budgets.support import make_budget, readers, spend, standing_of, told
from tests.support.fake_backend import spec_text, work
from tests.support.kueue import add_clusters, answer, refusal, task
from tests.support.organisation import api_as, make_attempt, make_job

pytestmark = pytest.mark.usefixtures("clock", "backend")

EMERGENCY = spec_text(resources="{accelerators: 'H100:1', priority_class: emergency}")


def decision(user, text=None):
    result = preview(text or spec_text(), user).result
    return next(each.message for each in result.outcomes if each.policy == "budget"), result.warnings


def used_up(org, action):
    spend(org.engineer, org.ranking, 1000)
    return make_budget(team=org.search, action=action)


def states(*jobs):
    return [Job.objects.get(pk=job.pk).state for job in jobs]


def test_the_preview_says_what_is_left_of_each_budget_least_first(org):
    make_budget(team=org.search)
    make_budget(460, user=org.engineer, period="week", action="stop")
    make_budget(team=org.vision)
    spend(org.engineer, org.ranking, 400)
    message, warnings = decision(org.engineer)
    assert message == (
        "$60.00 of $460.00 is left in the weekly budget of user eng1. "
        "$600.00 of $1,000.00 is left in the monthly budget of team search."
    )
    assert (
        "This uses the rest of the budget in 20 hours (the weekly budget of user eng1), and is then stopped."
        in warnings
    )


def test_alert_refuses_and_stops_nothing(org, clock):
    used_up(org, "alert")
    running = make_job(org.engineer, org.ranking)
    job = submit(spec_text(), org.engineer)
    for _ in range(2):
        check_all()
        clock.shift(timedelta(minutes=5))
    assert "It only alerts" in " ".join(job.warnings)
    assert states(running) == [State.RUNNING]


@pytest.mark.parametrize("action", ["block", "stop"])
def test_a_used_budget_refuses_its_own_jobs_until_it_is_raised(org, action):
    budget = used_up(org, action)
    api = api_as(org.teammate)
    response = api.post("/api/v1/jobs/", {"spec": spec_text()})
    [error] = response.json()["errors"]
    assert (response.status_code, error["code"]) == (400, "budget_used_up")
    assert error["message"] == (
        "The monthly budget of team search is used up: $1,000.00 of $1,000.00. "
        "A lead can raise it; it starts afresh on 1 Apr."
    )
    submit(spec_text(owner="vision/detection"), org.other_engineer)

    assert api_as(org.lead).patch(f"/api/v1/budgets/{budget.pk}/", {"usd": "1003"}).status_code == 200
    assert api.post("/api/v1/jobs/", {"spec": spec_text()}).status_code == 201


def test_a_users_block_is_theirs_alone(org):
    spend(org.engineer, org.detection, 1000)
    make_budget(user=org.engineer, action="block")
    with pytest.raises(Refusal, match="budget of user eng1"):
        submit(spec_text(), org.engineer)
    assert submit(spec_text(), org.teammate).state == State.QUEUED


def test_the_whole_team_hears_of_a_block_and_running_jobs_go_on(org, clock):
    used_up(org, "block")
    running = make_job(org.engineer, org.ranking)
    for _ in range(2):
        check_all()
        clock.shift(timedelta(minutes=5))
    [message] = told("budget.used_up")
    assert readers(message) == {"eng1", "eng2", "lead1"}
    assert states(running) == [State.RUNNING]


@pytest.mark.parametrize("thresholds", [[], [100]])
def test_the_team_hears_once_of_each_change_that_makes_a_used_budget_block(org, thresholds):
    spend(org.engineer, org.ranking, 1000)
    make_budget(team=org.search, thresholds=thresholds)
    check_all()
    counts = []
    for change in ["block", "stop", "alert", "block", 800, 900]:
        Budget.objects.update(**{"usd" if isinstance(change, int) else "action": change})
        check_all()
        check_all()
        counts.append(len(told("budget.used_up")))
    assert counts == [1, 1, 1, 2, 3, 3]
    last = told("budget.used_up")[-1]
    assert readers(last) == {"eng1", "eng2", "lead1"}
    assert "of $800.00" in last.body
    assert "Now new jobs are refused." in last.body


def test_a_threshold_of_100_that_tells_of_the_block_is_the_only_message(org):
    spend(org.engineer, org.ranking, 1000)
    make_budget(team=org.search, thresholds=[100], action="block")
    check_all()
    check_all()
    [message] = told()
    assert "Now new jobs are refused." in message.body
    assert told("budget.used_up") == []


@pytest.mark.parametrize("lift", ["raise", "delete", "new period"])
def test_a_queued_job_waits_under_a_block_and_launches_when_it_lifts(org, clock, lift):
    job = submit(spec_text(), org.engineer)
    budget = used_up(org, "block")
    work(job)
    check_all()
    work(job)
    assert job.state == State.QUEUED
    assert describe(job).startswith("Held by the budget policy. The monthly budget of team search is used up")

    if lift == "raise":
        changes.change(budget, org.lead, usd=2000)
    elif lift == "delete":
        changes.delete(budget, org.lead)
    else:
        clock.shift(timedelta(hours=4))
    check_all()
    work(job)
    assert job.state in (State.PROVISIONING, State.RUNNING)


def test_a_queued_job_that_is_also_refused_for_good_fails(org):
    job = submit(spec_text(), org.engineer)
    spend(org.engineer, org.ranking, 1000)
    make_budget(user=org.engineer, action="block")
    org.engineer.memberships.all().delete()
    work(job)
    assert job.state == State.FAILED


def test_an_emergency_passes_and_is_audited(org):
    used_up(org, "block")
    passes = AuditEvent.objects.filter(action="budget.emergency_passed")
    assert "As an emergency" in decision(org.lead, EMERGENCY)[0]
    with pytest.raises(Refusal, match="Only a lead"):
        submit(EMERGENCY, org.engineer)
    assert not passes.exists()

    job = submit(EMERGENCY, org.lead)
    assert (passes.get().actor, passes.get().detail["budgets"]) == (
        org.lead,
        ["monthly budget of team search"],
    )
    work(job)
    assert job.state in (State.PROVISIONING, State.RUNNING)


def test_unpriced_use_gets_no_free_pass(org):
    budget = make_budget(team=org.search, action="block")
    for gpus, kind, hours in [(8, "H100", 12), (0, "", 40)]:
        job = make_job(
            org.engineer, org.ranking, State.SUCCEEDED, gpus=gpus, accelerator=kind, name=f"on-{gpus}"
        )
        make_attempt(job, timezone.now() - timedelta(hours=hours), hours, usd_per_hour=None)
    ledger.post_due()
    check_all()
    assert (standing_of(budget).spent_usd, standing_of(budget).assumed_usd) == (0, 1000)
    assert [(job["name"], job["usd"]) for job in told()[0].data["top_jobs"]] == [
        ("on-8", "960.00"),
        ("on-0", "40.00"),
    ]
    with pytest.raises(Refusal, match="used up"):
        submit(spec_text(), org.engineer)


def test_the_preview_says_what_an_unpriced_job_will_count_as(org):
    make_budget(team=org.search)
    org.local.gpu_types.update(usd_per_gpu_hour=None)
    _, warnings = decision(org.engineer, spec_text(resources="{accelerators: 'H100:2'}"))
    assert "The price of this job is not known, so budgets count it at $20.00 an hour." in warnings


def test_stop_warns_and_two_minutes_later_stops_all_but_emergencies(org, clock):
    used_up(org, "stop")
    ours = [make_job(org.teammate, org.ranking, state) for state in (State.RUNNING, State.RECOVERING)]
    spared = [
        make_job(org.lead, org.ranking, priority="emergency"),
        make_job(org.other_engineer, org.detection),
        make_job(org.engineer, org.ranking, origin=Origin.SAMPLE),
    ]
    check_all()
    clock.shift(timedelta(seconds=119))
    check_all()
    [warning] = told(Event.STOPPING)
    assert warning.title == "The monthly budget of team search stops 2 jobs at 20:02:00 UTC"
    assert readers(warning) == {"lead1", "eng2"}
    assert "this job is stopped at 20:02:00 UTC" in ours[0].events.get().message
    assert states(*ours) == [State.RUNNING, State.RECOVERING]

    late = make_job(None, org.ranking, origin=Origin.DISCOVERED)
    clock.shift(timedelta(seconds=1))
    check_all()
    assert states(*ours, late) == [State.STOPPING, State.STOPPING, State.RUNNING]
    clock.shift(timedelta(seconds=120))
    check_all()
    assert Job.objects.filter(stop_reason="budget").count() == 3
    assert states(*spared) == [State.RUNNING] * 3
    assert AuditEvent.objects.get(action="budget.emergency_spared").target == str(spared[0])


def test_raising_the_budget_calls_the_stop_off_and_the_next_crossing_warns_anew(org, clock):
    used_up(org, "stop")
    job = make_job(org.engineer, org.ranking)
    check_all()
    Budget.objects.update(usd=1100)
    clock.shift(timedelta(minutes=5))
    check_all()
    assert "no longer stops this job" in job.events.last().message

    spend(org.engineer, org.ranking, 100)
    check_all()
    assert (states(job), len(told(Event.STOPPING))) == ([State.RUNNING], 2)


def test_a_raise_in_the_middle_of_stopping_spares_the_rest(org, clock, monkeypatch):
    used_up(org, "stop")
    jobs = [make_job(org.engineer, org.ranking) for _ in range(2)]
    check_all()
    stop = stopping.stop
    monkeypatch.setattr(stopping, "stop", lambda *args: (stop(*args), Budget.objects.update(usd=2000)))
    clock.shift(timedelta(minutes=2))
    check_all()
    assert states(*jobs) == [State.STOPPING, State.RUNNING]


def test_a_spot_recovery_is_not_a_new_job(org, clock):
    add_clusters()
    governed = answer(task(), kind="jobs.launch")
    make_job(org.engineer, org.ranking, origin=Origin.DISCOVERED, remote_id="7", gpus=2)
    used_up(org, "block")
    clock.shift(timedelta(hours=1))
    assert answer(governed, kind="jobs.launch_cluster", cluster_name="train-7") == governed
    assert "is used up" in refusal(task(), kind="jobs.launch")
