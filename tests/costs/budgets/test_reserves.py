from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from decimal import Decimal
from threading import Barrier

import pytest
from django.db import connection
from django.utils import timezone

from costs import ledger
from costs.budgets.enforcement.check import check_all
from costs.budgets.models import Budget
from gpuplatform.accounts.models import AuditEvent, Organisation
from gpuplatform.core.problems import Refusal
from jobs import lifecycle
from jobs.admission import launches
from jobs.models import Job, Kind, Origin
from jobs.states import State, StopReason
from jobs.submit import preview, submit
from jobs.workers import dispatch
from tests.costs.budgets.support import make_budget, spend, standing_of
from tests.costs.support import at
from tests.support.fake_backend import launched, spec_text, work
from tests.support.kueue import OWNER, add_clusters, answer, refusal, task
from tests.support.organisation import api_as, make_attempt, make_job, make_organisation, make_task

pytestmark = pytest.mark.usefixtures("clock", "backend")


def limited(limits):
    """At $3 an hour."""
    return spec_text(more=limits)


def figures(budget):
    status = standing_of(budget)
    return status.used_usd, status.reserved_usd


def at_once(count, action):
    barrier = Barrier(count)

    def run(number):
        try:
            barrier.wait()
            return action(number)
        except Refusal as refusal:
            return refusal.problems[0].code
        finally:
            connection.close()

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(run, range(count)))


@pytest.mark.parametrize(
    ("limits", "usd"),
    [
        ("", 3),
        ("max_duration: 10m", "0.5"),
        ("max_duration: 10h", 30),
        ("max_cost: 50", 50),
        ("max_cost: 50\nmax_duration: 10h", 30),
        ("max_cost: 20\nmax_duration: 10h", 20),
    ],
)
def test_a_job_is_admitted_only_if_its_limit_or_first_hour_is_covered(org, limits, usd):
    spend(org.engineer, org.ranking, 100)
    budget = make_budget(Decimal("99.99") + Decimal(usd), team=org.search, action="block")
    assert [each.code for each in preview(limited(limits), org.engineer).problems] == ["budget_insufficient"]
    Budget.objects.update(usd=100 + Decimal(usd))
    job = submit(limited(limits), org.engineer)
    work(job)
    assert (job.state, figures(budget)) == (State.PROVISIONING, (100, Decimal(usd)))


def test_a_reserve_counts_against_each_budget_of_its_job_and_no_other(org):
    owners = [
        ("team", org.search),
        ("user", org.engineer),
        ("cost_owner", org.ranking),
        ("organisation", True),
    ]
    owners += [("team", org.vision), ("user", org.teammate), ("cost_owner", org.detection)]
    budgets = [make_budget(40, action="block", **{kind: owner}) for kind, owner in owners]
    budgets.append(make_budget(1, team=org.search, period="week"))
    make_job(org.engineer, org.ranking, origin=Origin.SAMPLE, max_cost=5)
    submit(limited("max_cost: 30"), org.engineer)
    assert [standing_of(each).reserved_usd for each in budgets] == [30, 30, 30, 30, 0, 0, 0, 0]
    [problem] = preview(limited("max_cost: 11"), org.teammate).problems
    assert "up to its limit, which is more than the monthly budget of the organisation has" in problem.message
    assert (
        "This job needs $11.00 up to its limit, and the monthly budget of team search has $40.00 left, "
        "of which other jobs have reserved $30.00."
    ) in problem.message


@pytest.mark.parametrize("limits", ["max_cost: 30", "max_duration: 10h"])
def test_a_reserve_shrinks_as_its_job_spends_crosses_a_period_and_ends_with_it(org, backend, clock, limits):
    budget = make_budget(team=org.search, action="block")
    job = launched(org.engineer, more=limits)

    def after(hours):
        work(job)
        clock.shift(timedelta(hours=hours))
        ledger.post_due()
        return figures(budget)

    assert after(1) == (0, 30)
    backend.of(job).start()
    assert after(1) == (3, 27)
    backend.of(job).preempt()
    assert after(1) == (3, 27)
    backend.of(job).start()
    assert after(3) == (6, 18)  # It is two hours into April.
    backend.of(job).end()
    assert after(1) == (6, 0)


def test_a_job_without_a_limit_reserves_nothing_after_its_first_hour(org, clock):
    budget = make_budget(team=org.search, action="block")
    make_attempt(make_job(org.engineer, org.ranking), timezone.now())
    for minutes, expected in ((20, (1, 2)), (60, (4, 0))):
        clock.shift(timedelta(minutes=minutes))
        ledger.post_due()
        assert figures(budget) == expected


@pytest.mark.parametrize(("gpus", "rate"), [(2, 20), (0, 1)])
@pytest.mark.parametrize("limit", ["max_cost", "max_duration"])
def test_an_unpriced_job_reserves_at_the_assumed_rate(org, gpus, rate, limit):
    budget = make_budget(team=org.search, action="block")
    value = timedelta(hours=3) if limit == "max_duration" else 3 * rate
    job = make_job(org.engineer, org.ranking, gpus=gpus, **{limit: value})
    assert figures(budget) == (0, 3 * rate)
    make_attempt(job, timezone.now() - timedelta(hours=1), usd_per_hour=None)
    ledger.post_due()
    assert figures(budget) == (rate, 2 * rate)


@pytest.mark.parametrize(("duration", "usd"), [(None, 10), (timedelta(hours=2), 20)])
def test_a_cost_limit_buys_a_job_on_unpriced_machines_no_smaller_reserve(org, duration, usd):
    budget = make_budget(team=org.search, action="block")
    make_job(org.engineer, org.ranking, gpus=1, max_cost=1, max_duration=duration)
    assert figures(budget) == (0, usd)


def test_tasks_of_two_teams_share_their_jobs_reserve_by_their_prices(org):
    budgets = [make_budget(team=team, action="block") for team in (org.search, org.vision)]
    job = make_job(org.engineer, org.ranking, origin=Origin.DISCOVERED, max_duration=timedelta(hours=3))
    for owner, rate in ((org.ranking, "1"), (org.detection, "4")):
        make_attempt(job, timezone.now() - timedelta(hours=1), None, rate, task=make_task(job, rate, owner))
    ledger.post_due()
    assert list(map(figures, budgets)) == [(1, 2), (4, 8)]


def test_an_emergency_passes_reserves_and_is_audited(org):
    budget = make_budget(1, team=org.search, action="block")
    submit(spec_text(resources="{accelerators: 'H100:1', priority_class: emergency}"), org.lead)
    assert AuditEvent.objects.filter(action="budget.emergency_passed").count() == 1
    assert figures(budget) == (0, 3)


def test_under_a_lowered_budget_as_many_launch_as_fit_and_the_rest_follow(org, backend):
    jobs = [submit(limited("max_cost: 10"), org.engineer) for _ in range(4)]
    budget = make_budget(25, team=org.search, action="block")
    work(*jobs)
    check_all()
    assert list(lifecycle.held_by("budget").order_by("pk")) == jobs[2:]
    assert "of which other jobs have reserved $20.00" in jobs[2].detail
    backend.of(jobs[0]).end()
    work()
    check_all()
    assert list(lifecycle.held_by("budget")) == jobs[3:]
    work(*jobs)
    assert jobs[2].state == State.PROVISIONING
    lifecycle.request_stop(jobs[3], StopReason.USER)
    assert figures(budget) == (0, 20)


def test_a_job_that_has_become_too_dear_stays_held(org):
    make_budget(5, team=org.search, action="block")
    job = submit(spec_text(), org.engineer)
    org.local.gpu_types.update(usd_per_gpu_hour=6)
    work(job)
    check_all()
    assert list(lifecycle.held_by("budget")) == [job]


@pytest.mark.parametrize(
    ("usd", "limits", "lasts"),
    [
        (9, "", "3 hours"),
        (1, "", "20 minutes"),
        (300, "", "4 days"),
        (9, "max_duration: 2h", None),
        (9, "max_cost: 8", None),
        (600, "max_duration: 30d", "8 days"),
        (3000, "max_duration: 90d", None),  # The month ends first.
    ],
)
def test_the_submit_page_says_when_a_job_uses_the_rest(org, clock, usd, limits, lasts):
    clock.move_to(at("2026-03-02T00:00"))
    make_budget(usd, team=org.search)
    said = [each for each in preview(limited(limits), org.engineer).result.warnings if "budget" in each]
    expected = f"This uses the rest of the budget in {lasts} (the monthly budget of team search)."
    assert said == ([expected] if lasts else [])


def test_the_pages_and_the_api_show_what_is_reserved(org, client):
    budget = make_budget(100, team=org.search, action="block")
    submit(limited("max_cost: 30"), org.engineer)
    shown = api_as(org.lead).get(f"/api/v1/budgets/{budget.pk}/").json()
    assert (shown["left_usd"], shown["reserved_usd"], shown["available_usd"]) == ("100.00", "30.00", "70.00")
    client.force_login(org.lead)
    assert "$70.00 available" in client.get(budget.get_absolute_url()).text
    assert "$30.00 reserved" in client.get("/costs/budgets/").text
    assert "Jobs have reserved $30.00 more" in client.get("/costs/teams/search/").text


def test_twenty_submits_at_once_take_no_more_than_is_left(transactional_db):
    org = make_organisation()
    make_budget(10, team=org.search, action="block")
    results = at_once(20, lambda number: submit(spec_text(), (org.engineer, org.lead)[number % 2]))
    assert (results.count("budget_insufficient"), Job.objects.count()) == (17, 3)


def test_two_workers_that_both_passed_the_policies_launch_one_job(org, clock, monkeypatch):
    first, second = (submit(spec_text(), org.engineer) for _ in range(2))
    make_budget(5, team=org.search, action="block")
    claim = dispatch._claim

    def after_the_other_worker(job_id, result, lease):
        if job_id == first.pk:
            dispatch.launch(second.pk)
        return claim(job_id, result, lease)

    monkeypatch.setattr(dispatch, "_claim", after_the_other_worker)
    dispatch.launch(first.pk)
    clock.shift(timedelta(seconds=10))
    work(first, second)
    assert (first.state, first.held_by, second.state) == (State.QUEUED, "budget", State.PROVISIONING)
    assert first.events.count() == 1


class TestSky:
    """Each task is $7 an hour."""

    @pytest.fixture
    def budget(self, org):
        add_clusters()
        return make_budget(20, cost_owner=org.ranking, action="block")

    def test_launches_reserve_before_they_are_discovered_and_once_after(self, org, budget, clock):
        answer(task(), kind="optimize")
        for name in ("one", "two", "two"):
            answer(task(), cluster_name=name)
        assert "other jobs have reserved $14.00" in refusal(task(), kind="jobs.launch")
        found = make_job(
            org.engineer, org.ranking, origin=Origin.DISCOVERED, kind=Kind.CLUSTER, remote_name="one"
        )
        assert launches.hand_over(found)
        assert figures(budget) == (0, 14)
        clock.shift(timedelta(hours=2))  # The other never came up.
        assert figures(budget) == (0, 7)

    def test_the_tasks_of_a_pipeline_share_its_limit(self, budget):
        for _ in range(3):
            answer(task({"labels": OWNER | {"max_cost": "15"}}), kind="jobs.launch", group_id="same")
        assert figures(budget) == (0, 15)

    def test_a_service_needs_room_for_every_replica(self, budget):
        assert "needs $21.00 for its first hour" in refusal(task(service={"replicas": 3}), kind="serve.up")
        assert figures(budget) == (0, 0)

    def test_warn_mode_refuses_none(self, budget):
        Organisation.objects.update_or_create(id=1, defaults={"sky_launch_mode": "warn"})
        for name in ("one", "two", "three"):
            answer(task(), cluster_name=name)
        assert figures(budget) == (0, 14)
