from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from costs import ledger
from costs.budgets.enforcement.check import check_all
from costs.budgets.models import Budget
from jobs.states import State, StopReason
from jobs.status_text import describe
from jobs.workers import reconcile
from tests.support.organisation import make_job
from tests.support.scripted_skypilot import NOW


@pytest.fixture
def job(org):
    return make_job(org.engineer, org.ranking, backend="skypilot", remote_name="train", remote_id="1")


def taken_down(scripted, job):
    reconcile.poll("skypilot")
    reconcile.send_stops("skypilot")
    job.refresh_from_db()
    return [body["cluster_name"] for body in scripted.sent("/down")]


def test_what_a_failed_controller_left_is_taken_down_and_billed_until_then(scripted, job):
    scripted.add_job("train", "FAILED_CONTROLLER", "DONE", end_at=NOW - 60)
    row = scripted.add_cluster("train-1", (NOW - 600, None))
    assert taken_down(scripted, job) == ["train-1"]
    assert job.is_live

    row |= {"usage_intervals": [[NOW - 600, NOW]], "status": None}
    assert taken_down(scripted, job) == ["train-1"]
    assert (job.state, describe(job)) == (State.FAILED, "SkyPilot's jobs controller failed.")
    assert job.attempts.get().duration == timedelta(minutes=10)


def test_a_controller_that_is_still_at_work_is_left_to_it(scripted, job):
    scripted.add_job("train", "SUCCEEDED", "ALIVE", end_at=NOW - 60)
    scripted.add_cluster("train-1", (NOW - 600, None))
    assert (taken_down(scripted, job), job.state, job.stop_requested_at) == ([], State.STOPPING, None)


def test_leftovers_from_before_the_platform_are_ended_only_by_a_budget(scripted, job, org, settings):
    settings.BUDGET_GRACE_SECONDS = 0
    job.predates_platform = True
    job.save()
    scripted.add_job("train", "FAILED_CONTROLLER", "DONE", end_at=NOW - 60)
    scripted.add_cluster("train-1", (NOW - 600, None))
    assert taken_down(scripted, job) == []
    with time_machine.travel(timezone.now() + timedelta(hours=1)):
        assert taken_down(scripted, job) == []
        Budget.objects.create(team=org.search, usd="0.01", action="stop")
        ledger.post([job.pk])
        check_all()
        assert (taken_down(scripted, job), job.stop_reason) == (["train-1"], StopReason.BUDGET)
