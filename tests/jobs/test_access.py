"""Who pays for a job, and who may read it, once finance has moved its cost."""

from importlib import import_module

import pytest
from django.apps import apps

from costs import ledger
from costs.budgets.enforcement.check import check_all
from costs.budgets.models import Budget
from costs.finance import corrections
from gpuplatform.accounts.models import CostOwner, Team
from gpuplatform.notifications.models import Notification
from jobs.models import Job
from tests.costs.support import at, billed, exported, get
from tests.support.fake_backend import launched, work
from tests.support.organisation import api_as, make_job, make_user

MAY = {"from": "2026-05-01", "to": "2026-05-31"}
PRIVATE = "the-unreleased-model"


def move(job, cost_owner, org):
    signature = corrections.Signature(org.finance, "They ordered it.")
    corrections.assign_owner(Job.objects.filter(pk=job.pk), cost_owner, signature)


@pytest.fixture
def job(org, backend, time_machine):
    """It has run for team search for an hour, and now team vision pays."""
    time_machine.move_to(at("2026-05-10T12:00"), tick=False)
    job = launched(org.engineer, run=f"echo {PRIVATE}")
    backend.of(job).start(at("2026-05-10T11:00"))
    backend.of(job).output = f"{PRIVATE}\n"
    work(job)
    move(job, org.detection, org)
    return job


def contents(client, user, job):
    """What each way to a job's spec or log shows to this user, or else its status."""
    client.force_login(user)
    pages = [f"/jobs/{job.pk}/log/", f"/jobs/{job.pk}/log/after/0/", f"/jobs/new/?from={job.pk}"]
    replies = [*map(client.get, pages), api_as(user).get(f"/api/v1/jobs/{job.pk}/logs/")]
    return {PRIVATE in reply.getvalue().decode() or reply.status_code for reply in replies}


def test_the_spec_and_log_stay_with_the_team_that_ran_it(job, org, client):
    assert contents(client, org.teammate, job) == {True}
    assert client.get(job.get_absolute_url()).text.count(PRIVATE) == 2
    assert contents(client, org.other_lead, job) == {403}


def test_the_team_that_pays_sees_the_cost_and_none_of_the_content(job, org, client):
    Budget.objects.create(team=org.vision, usd=1)
    check_all()
    client.force_login(org.other_lead)
    page = client.get(job.get_absolute_url())
    panels = [client.get(address).text for address in page.context["panels"]]
    shown = [
        page.text,
        *panels,
        api_as(org.other_lead).get(f"/api/v1/jobs/{job.pk}/").text,
        list(Notification.objects.values()),
        *(exported(org.other_lead, layout, **MAY) for layout in ("records", "daily", "focus")),
    ]
    assert "$3.00" in "".join(panels)
    assert job.get_absolute_url() in str(shown[-4])
    assert PRIVATE not in str(shown)


@pytest.mark.parametrize(("who", "status"), [("lead", 200), ("other_lead", 200), ("other_engineer", 403)])
def test_the_leads_of_both_teams_may_stop_it(job, org, who, status):
    assert api_as(getattr(org, who)).post(f"/api/v1/jobs/{job.pk}/cancel/").status_code == status


def test_each_team_that_has_paid_can_follow_its_record(job, org, client, backend, time_machine):
    backend.of(job).end()
    work(job)
    ledger.post([job.pk])
    time_machine.move_to(at("2026-06-10T12:00"), tick=False)
    client.force_login(org.finance)
    client.post("/costs/finance/close/", {"month": "2026-05"})
    speech = Team.objects.create(name="speech")
    move(job, CostOwner.objects.create(name="speech/asr", team=speech), org)

    assert [record["job_id"] for record in get(org.other_engineer, "records", **MAY)["results"]] == [job.pk]
    for user in (org.teammate, org.other_engineer, make_user("eng4", team=speech)):
        client.force_login(user)
        assert client.get(job.get_absolute_url()).status_code == 200
        assert api_as(user).get(f"/api/v1/jobs/{job.pk}/").status_code == 200
    assert (contents(client, org.teammate, job), contents(client, org.other_lead, job)) == ({True}, {403})
    assert contents(client, make_user("eng5", team=Team.objects.create(name="ads")), job) == {404}


def test_the_upgrade_finds_who_paid_for_jobs_that_were_moved_before(job, org):
    ended, within_team = (billed(org.engineer, org.ranking, "2026-05-01T00:00", 1) for _ in range(2))
    unmoved = make_job(org.other_engineer, org.ranking)
    move(ended, org.detection, org)
    move(within_team, CostOwner.objects.create(name="search/index", team=org.search), org)
    Job.objects.update(payer_ids=None)

    import_module("costs.migrations.0003_payers_of_moved_jobs").record_payers(apps, None)

    assert dict(Job.objects.values_list("pk", "payer_ids")) == {
        job.pk: [None, org.vision.pk],  # It was moved on its first day, so no entry names team search.
        ended.pk: [org.search.pk, org.vision.pk],
        within_team.pk: None,
        unmoved.pk: None,
    }


def test_a_log_that_can_no_longer_be_masked_is_left_to_its_submitter(org, backend):
    def answers():
        users = (org.engineer, org.teammate, org.admin)
        return [api_as(user).get(f"/api/v1/jobs/{job.pk}/logs/").status_code for user in users]

    job = launched(org.engineer, more="secrets: {KEY: open-sesame}")
    assert answers() == [200, 200, 200]
    Job.objects.update(spec_text="")  # as `rotate_keys --discard-unreadable` leaves it
    assert answers() == [200, 403, 403]
