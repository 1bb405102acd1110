"""Each task of a pipeline or a group is billed, corrected and budgeted by its own owner."""

from datetime import timedelta
from decimal import Decimal

import pytest
from django.utils import timezone

from costs import ledger
from costs.budgets.enforcement import stopping
from costs.budgets.models import Budget
from costs.finance import corrections, retention
from costs.finance.corrections import Signature
from costs.reports import totals
from costs.reports.selection import Selection
from gpuplatform.core.problems import Refusal
from jobs.models import Job, Origin, Task
from jobs.states import State
from tests.costs.support import assert_totals_match_entries, at, exported
from tests.support.forms import version_in
from tests.support.organisation import make_attempt, make_job, make_task

START, HOUR = at("2026-03-02T08:00"), timedelta(hours=1)


@pytest.fixture(autouse=True)
def mid_march(time_machine):
    time_machine.move_to(at("2026-03-15T12:00"), tick=False)


def group(org, second_owner):
    """$12 of training from 08:00 to 12:00, and $6 of evaluation from 10:00 to 13:00."""
    job = make_job(org.engineer, org.ranking, State.SUCCEEDED, origin=Origin.DISCOVERED)
    make_attempt(job, START, 4, "3", task=make_task(job, "trainer", org.ranking))
    make_attempt(job, START + 2 * HOUR, 3, "2", task=make_task(job, "evaluator", second_owner))
    ledger.post_due()
    return job


def by_owner():
    assert_totals_match_entries()
    return {owner: spend.usd for (owner,), spend in totals.breakdown(Selection(), "cost_owner").items()}


def submit_form(client, url, **values):
    return client.post(url, {"reason": "because", **version_in(client.get(url)), **values})


def test_each_task_is_billed_to_its_own_owner(org, client):
    job = group(org, org.detection)
    assert by_owner() == {"search/ranking": 12, "vision/detection": 6}
    records = [(row["cost_owner"], Decimal(row["total_usd"])) for row in exported(org.finance)]
    assert records == [("search/ranking", 12), ("vision/detection", 6)]
    assert [Decimal(row["total_usd"]) for row in exported(org.other_lead)] == [6]

    client.force_login(org.finance)
    assert "$18.00" in client.get("/jobs/").text
    panel = client.get(f"/costs/jobs/{job.pk}/").text
    assert all(text in panel for text in ("trainer", "evaluator", "vision/detection"))
    assert "$18.00" in panel.partition("<tfoot>")[2]


def test_a_running_group_accrues_to_each_owner_round_by_round(org, time_machine):
    job = make_job(org.engineer, org.ranking)
    for name, owner, rate in [("trainer", org.ranking, "3"), ("evaluator", org.detection, "2")]:
        make_attempt(job, timezone.now(), usd_per_hour=rate, task=make_task(job, name, owner))
    for _ in range(3):
        time_machine.shift(5 * HOUR)
        ledger.post_due()
    assert by_owner() == {"search/ranking": 45, "vision/detection": 30}
    assert [Decimal(row["total_usd"]) for row in exported(org.finance)] == [45, 30]
    assert job.cost_record.usd == 75


def test_settling_the_unattributed_moves_only_that_task(org, client):
    job = group(org, None)
    client.force_login(org.finance)
    assert client.get("/costs/finance/").context["unattributed"].usd == 6
    client.post("/costs/finance/owner/", {"reason": "because", "cost_owner": "vision/detection"})
    assert by_owner() == {"search/ranking": 12, "vision/detection": 6}
    assert client.get("/costs/finance/").context["unattributed"].jobs == 0
    assert Job.objects.visible_to(org.other_lead).get() == job


def test_finance_moves_one_task_or_the_whole_job(org, client):
    job = group(org, org.ranking)
    client.force_login(org.finance)
    submit_form(client, f"/costs/jobs/{job.pk}/owner/?task=0", cost_owner="vision/detection")
    assert by_owner() == {"search/ranking": 6, "vision/detection": 12}
    assert Job.objects.visible_to(org.lead).get().cost_owner == org.detection
    submit_form(client, f"/costs/jobs/{job.pk}/owner/", cost_owner="vision/detection")
    assert by_owner() == {"vision/detection": 18}


def test_a_correction_may_overlap_another_tasks_attempt_but_not_its_own_tasks(org):
    job = group(org, org.detection)
    trainer = job.attempts.first()
    make_attempt(job, START + 6 * HOUR, 1, "3", task=trainer.task)
    make_attempt(job, START + 4 * HOUR, 1, "0", task=make_task(job, "reporter", org.ranking))
    signature = Signature(org.finance, "because")
    corrections.revise_attempt(trainer, Decimal(3), START, START + 5 * HOUR, signature)
    with pytest.raises(Refusal, match="overlap attempt 3"):
        corrections.revise_attempt(trainer, Decimal(3), START, START + 7 * HOUR, signature)
    assert by_owner() == {"search/ranking": 18, "vision/detection": 6}


def test_retention_announces_a_job_with_an_unattributed_task_before_it_goes(org, time_machine):
    settled, unsettled = group(org, org.detection), group(org, None)
    time_machine.shift(timedelta(days=800))
    assert list(retention.expired(timezone.now())) == [settled]
    assert retention.purge() == 1
    assert {task.job for task in Task.objects.all()} == {unsettled}


def test_a_teams_stop_budget_covers_a_job_only_while_its_task_may_spend(org):
    job = make_job(org.engineer, org.ranking, origin=Origin.DISCOVERED)
    first = make_task(job, "prepare", org.ranking, state=State.SUCCEEDED)
    make_attempt(job, START, task=make_task(job, "train", org.detection))
    held = make_attempt(job, START, task=first)
    search, vision = (Budget(team=team, usd=1) for team in (org.search, org.vision))
    assert list(stopping.spending(vision)) == [job]
    assert list(stopping.spending(search)) == [job]  # A group's member keeps its machines after its end.
    job.attempts.filter(pk=held.pk).update(ended_at=START + HOUR)
    assert list(stopping.spending(search)) == []
    assert list(stopping.spending(Budget(user=org.engineer, usd=1))) == [job]
