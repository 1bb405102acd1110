from datetime import date, timedelta
from io import StringIO

import pytest
from django.apps import apps
from django.core.management import call_command
from django.utils import timezone

from costs import ledger, periods, tasks
from costs.budgets import usage
from costs.budgets.models import Budget
from costs.finance import retention, statements
from costs.models import ExpiredUsage
from costs.reports import totals
from costs.reports.selection import Selection
from gpuplatform.accounts.changes.tier import change_tier
from gpuplatform.notifications.models import InboxItem, Notification
from jobs import lifecycle
from jobs.models import Job, Log, Upload
from jobs.states import State
from reaper.readings import store
from tests.costs.support import at, billed, get, rows_of
from tests.gpuplatform.notifications.support import tell
from tests.support.organisation import make_attempt, make_job


@pytest.fixture
def ended(org):
    def make(days_ago, posted=True):
        job = make_job(org.engineer, org.ranking, State.SUCCEEDED)
        make_attempt(job, timezone.now() - timedelta(days=days_ago, hours=2), 2)
        ledger.post([job.pk] * posted)
        return job

    return make


def purge(*arguments):
    call_command("purge", *arguments, stdout=(output := StringIO()))
    return output.getvalue()


@pytest.mark.parametrize(("tier", "days"), [("team", 90), ("scale", 365), ("enterprise", 365)])
def test_a_record_stays_as_long_as_its_tier_says(ended, tier, days):
    change_tier(tier, None)
    young, _ = ended(days - 1), ended(days + 1)
    assert purge("--dry-run") == f"Would remove 1 job that ended over {days} days ago.\n"
    assert Job.objects.count() == 2
    assert purge() == f"Removed 1 job that ended over {days} days ago.\n"
    assert Job.objects.get().cost_record == young.cost_record


def test_everything_about_the_job_goes_and_nothing_about_another(org, ended):
    old, young = ended(91), ended(1)
    for job in (old, young):
        lifecycle.note(job, "A note.")
        Log.objects.create(job=job)
        job.log_chunks.create(start=0, text="output\n")
        Upload.objects.create(job=job, path="train.py", content=b"print()")
        store.save([store.Frame(job.pk, "", int(job.started_at.timestamp()), {"0": 50}, {})])
        tell(org.engineer, kind="job.succeeded", job_id=job.pk)

    def rows_about(job):
        models = [model for model in apps.get_models() if hasattr(model, "job_id")]
        return {model.__name__ for model in models if model.objects.filter(job_id=job.pk).exists()}

    before = rows_about(old)
    assert before >= {"Attempt", "Entry", "CostRecord", "Log", "LogChunk", "Upload", "ReadingBlock"}
    tasks.purge()
    assert (rows_about(old), rows_about(young)) == (set(), before)
    assert Notification.objects.get().job_id == young.pk


def test_totals_and_a_closed_statement_stay(org, ended, monkeypatch):
    monkeypatch.setattr(retention, "BATCH", 2)
    jobs = [ended(130) for _ in range(5)]
    month = periods.month_of(jobs[0].ended_at.date())
    statements.close(month, org.finance)
    dates = {"from": month, "to": periods.month_end(month)}

    def figures():
        exports = [get(org.finance, "export", layout=layout, **dates) for layout in ("statement", "daily")]
        return exports, totals.breakdown(Selection(), "team", "cost_owner", "day")

    before = figures()
    assert retention.purge() == 5
    assert figures() == before
    assert totals.total(Selection()).usd == 30


def test_a_job_is_posted_before_it_goes(ended):
    ended(91, posted=False)
    assert retention.purge() == 1
    assert totals.total(Selection()).usd == 6


def test_a_live_job_never_goes(org, ended):
    long_ago = timezone.now() - timedelta(days=400)
    make_attempt(make_job(org.engineer, org.ranking, created_at=long_ago), long_ago)
    make_job(org.engineer, org.ranking, State.QUEUED, created_at=long_ago)
    ended(400).attempts.update(ended_at=None)
    assert retention.purge() == 0


def test_a_lower_tier_says_what_will_go_and_waits_a_week(org, ended, client):
    change_tier("scale", None)
    ended(200), ended(86), ended(10)
    client.force_login(org.finance)
    page = client.get("/organisation/retention/")
    assert "Lowering to Team today would remove 2 jobs" in page.text
    assert "No job expires" in page.text

    change_tier("team", None)
    page = client.get("/organisation/retention/")
    assert "which removes 2 jobs" in page.text
    assert [(row["jobs"], row["usd"]) for row in page.context["outlook"]] == [(0, None), (2, 12), (2, 12)]
    assert page.context["next_at"] == page.context["lowers_at"]
    removed, coming = purge().splitlines()
    assert removed == "Removed 0 jobs that ended over 365 days ago."
    assert coming == f"From {page.context['lowers_at']:%Y-%m-%d %H:%M} UTC the limit is 90 days."
    assert retention.expired(timezone.now() + timedelta(days=7, minutes=1)).count() == 2

    client.force_login(org.engineer)
    assert client.get("/organisation/retention/").status_code == 403


def test_the_page_the_export_and_the_purge_agree_on_which_jobs_go(org, client, time_machine):
    time_machine.move_to(at("2026-06-10T12:00"), tick=False)
    statements.close(date(2026, 3, 1), org.finance)
    booked_late = billed(org.engineer, org.ranking, "2026-03-20T00:00", 1)
    goes = billed(org.engineer, org.ranking, "2026-04-01T00:00", 2)
    ends_later = billed(org.engineer, org.ranking, "2026-04-01T00:00", 24 * 40)

    client.force_login(org.finance)
    assert client.get("/organisation/retention/").context["outlook"][2]["jobs"] == 1
    [row] = rows_of(b"".join(client.get("/organisation/retention/export/30/").streaming_content))
    assert (row["job_id"], row["accelerator"], row["first_day"]) == (str(goes.pk), "H100", "2026-04-01")
    assert row["ended_at"] == "2026-04-01T02:00:00Z"
    client.force_login(org.lead)
    assert client.get("/organisation/retention/export/30/").status_code == 403

    time_machine.shift(timedelta(days=30))
    retention.purge()
    assert set(Job.objects.all()) == {booked_late, ends_later}
    statements.close(date(2026, 6, 1), org.finance)
    retention.purge()
    assert list(Job.objects.all()) == [ends_later]


@pytest.mark.parametrize("unsettled", [{"rate": None}, {"estimated": True}, {"cost_owner": None}])
def test_an_unsettled_job_goes_a_week_after_finance_was_told(org, time_machine, unsettled):
    time_machine.move_to(at("2026-06-10T12:00"), tick=False)
    billed(org.engineer, **{"cost_owner": org.ranking, "start": "2026-01-01T00:00", "hours": 1} | unsettled)
    assert retention.expired(timezone.now() + timedelta(days=7)).count() == 1
    for _ in range(7):
        assert retention.purge() == 0
        time_machine.shift(timedelta(days=1))
    notice = InboxItem.objects.get(user=org.finance).notification
    assert notice.title == "Retention removes 1 unsettled job in a week"
    assert retention.purge() == 1


def test_a_users_yearly_budget_counts_jobs_that_are_gone(org, time_machine):
    time_machine.move_to(at("2026-09-30T12:00"), tick=False)
    billed(org.engineer, org.ranking, "2026-01-01T00:00", 2)
    billed(org.engineer, org.ranking, "2026-09-01T00:00", 1)
    assert retention.purge() == 1
    Budget.objects.create(user=org.engineer, period="year", usd=9)
    assert usage.statuses(Budget.objects.with_owners())[0].used_usd == 9

    time_machine.move_to(at("2027-01-03T12:00"))
    retention.purge()
    assert [str(each.usage_day) for each in ExpiredUsage.objects.all()] == ["2026-09-01"]


def test_a_page_says_when_its_figures_lack_removed_jobs(org, client, time_machine):
    time_machine.move_to(at("2026-09-30T12:00"), tick=False)
    for start in ("2026-03-01T00:00", "2026-09-01T00:00"):
        billed(org.engineer, org.ranking, start, 1, state=State.FAILED)
    assert retention.purge() == 1
    client.force_login(org.engineer)
    year = {"from": "2026-01-01", "to": "2026-09-30"}
    notice = "Jobs that ended before 2 Jul 2026 are past retention"
    assert notice in client.get("/costs/me/", year).text
    assert notice in client.get("/costs/records/", year | {"state": "failed"}).text
    assert notice not in client.get("/costs/me/").text
    of_teams = client.get("/costs/", year).text
    assert "without jobs that retention removed" in of_teams
    assert "50% of spend" not in of_teams
    assert notice not in of_teams
