from datetime import timedelta

import pytest

from gpuplatform.accounts.models import AuditEvent
from gpuplatform.accounts.orgfile.apply import apply_file
from jobs.models import Job
from tests.support.organisation import api_as, make_job


@pytest.fixture
def job(org):
    apply_file("limits: {max_duration: 1d}")
    return make_job(org.engineer, org.ranking, max_duration=timedelta(hours=10), max_cost=500)


def ask(user, job, **limits):
    return api_as(user).post(f"/api/v1/jobs/{job.pk}/limits/", limits, format="json")


def test_the_owner_raises_a_limit_and_a_repeat_adds_nothing(org, job):
    for _ in range(2):
        shown = ask(org.engineer, job, max_duration="24 hours", max_cost=600.5).json()
        assert (shown["max_duration"], shown["max_cost"]) == ("1d", "600.50")
    event = AuditEvent.objects.get(action="job.raise_limit")
    assert (event.actor, event.detail["max_duration_was"], event.detail["max_duration"]) == (
        org.engineer, "10h", "1d",
    )  # fmt: skip
    assert job.events.first().message == "eng1 raised its max_duration from 10h to 1d."


def test_only_a_limit_without_a_ceiling_can_be_lifted(org, job):
    assert ask(org.lead, job, max_duration=None).status_code == 400
    assert ask(org.lead, job, max_cost=None).json()["max_cost"] is None
    assert "no max_cost to raise" in ask(org.lead, job, max_cost=9).text


@pytest.mark.parametrize(
    ("limits", "said"),
    [
        ({"max_duration": "25h", "max_cost": 600}, "at most 1d"),
        ({"max_duration": "2h"}, "can only be raised"),
        ({"max_duration": 12}, "has no unit"),
        ({"max_cost": ""}, "blank"),
        ({}, "Give max_duration"),
    ],
)
def test_a_wrong_raise_changes_nothing(org, job, limits, said):
    reply = ask(org.admin, job, **limits)
    assert reply.status_code == 400
    assert said in reply.text
    job.refresh_from_db()
    assert (job.max_duration, job.max_cost) == (timedelta(hours=10), 500)


@pytest.mark.parametrize("state", ["queued", "stopping", "cancelled"])
def test_only_a_launched_job_can_be_given_more(org, job, state):
    Job.objects.update(state=state)
    assert ask(org.engineer, job, max_cost=600).status_code == 409


def test_the_page_raises_a_limit_or_says_why_not(org, job, client):
    client.force_login(org.engineer)
    assert "At most 1d." in client.get(f"/jobs/{job.pk}/limits/").text
    path = f"/jobs/{job.pk}/limits/raise/"
    assert "has no unit" in client.post(path, {"max_duration": "12"}, follow=True).text
    client.post(path, {"max_duration": "1d", "max_cost": "500"})
    job.refresh_from_db()
    assert (job.max_duration, job.max_cost) == (timedelta(days=1), 500)
    assert 'name="max_duration"' not in client.get(f"/jobs/{job.pk}/limits/").text


def test_a_raise_cannot_pass_a_blocking_budget(org, job):
    apply_file("budgets: [{team: search, usd: 1000, period: month, action: block}]")
    Job.objects.update(max_duration=None, quoted_usd_per_hour=3)
    assert "has $1,000.00 left" in ask(org.engineer, job, max_cost=1001).text
    job.refresh_from_db()
    assert (job.max_cost, job.events.count()) == (500, 0)
    assert ask(org.engineer, job, max_cost=1000).status_code == 200
