from datetime import timedelta

import pytest

from costs.budgets.enforcement.check import check_all
from costs.budgets.models import Budget
from gpuplatform.accounts.models import AuditEvent, Organisation
from gpuplatform.notifications.models import Event
from jobs.admission import restarts
from jobs.models import Job, Kind, Origin
from tests.costs.budgets.support import make_budget, readers, spend, told
from tests.support.organisation import make_job

pytestmark = pytest.mark.usefixtures("backend")


def discovered(org, runs_before=1, **fields):
    fields |= {"kind": Kind.CLUSTER, "origin": Origin.DISCOVERED, "quoted_usd_per_hour": 3}
    job = make_job(org.engineer, org.ranking, remote_id=f"hash:{runs_before}", **fields)
    restarts.record(job)
    return job


def stopped_after(clock, seconds):
    clock.shift(timedelta(seconds=seconds))
    check_all()
    return list(Job.objects.filter(stop_reason="budget").order_by("pk"))


@pytest.mark.parametrize("action", ["block", "stop"])
def test_a_restart_over_a_spent_budget_is_warned_once_and_stopped(org, clock, action):
    spend(org.engineer, org.ranking, 1000)
    make_budget(team=org.search, action=action)
    job = discovered(org)
    discovered(org, priority="emergency")
    assert stopped_after(clock, 0) == stopped_after(clock, 119) == []
    assert stopped_after(clock, 1) == [job]
    [warning] = told(Event.STOPPING)
    assert readers(warning) == {"eng1", "lead1"}
    assert AuditEvent.objects.filter(action="budget.emergency_spared").exists()


def test_of_several_restarts_those_stay_that_the_budget_covers(org, clock):
    make_budget(7, team=org.search, action="block")
    jobs = [discovered(org) for _ in range(3)]
    check_all()
    assert stopped_after(clock, 120) == jobs[2:]


@pytest.mark.parametrize("case", ["first launch", "warn mode", "raised", "spent later", "alert"])
def test_a_block_stops_no_other_cluster(org, clock, case):
    spend(org.engineer, org.ranking, 500 if case == "spent later" else 1000)
    make_budget(team=org.search, action="alert" if case == "alert" else "block")
    if case == "warn mode":
        Organisation.objects.update_or_create(id=1, defaults={"sky_launch_mode": "warn"})
    discovered(org, runs_before=int(case != "first launch"))
    check_all()
    assert len(told(Event.STOPPING)) == (case == "raised")
    Budget.objects.update(usd=2000 if case == "raised" else 500)
    assert stopped_after(clock, 60) == stopped_after(clock, 600) == []
