"""A database at each app's first migration, with rows in it, is migrated to the latest and reads right."""

import csv
import io
from datetime import UTC, date, datetime, timedelta

import pytest
from django.contrib.auth.hashers import make_password
from django.contrib.contenttypes.models import ContentType
from django.core.management import call_command
from django.db import DatabaseError, connection, transaction
from django.db.migrations.executor import MigrationExecutor

from costs.models import Entry
from gpuplatform.accounts.models import User
from gpuplatform.notifications.models import Channel
from gpuplatform.operations.schema import pending_migrations
from jobs.models import Job
from tests.support.organisation import PASSWORD, api_as

APPS = [
    "accounts",
    "budgets",
    "catalog",
    "costs",
    "dev",
    "gpuplatform",
    "jobs",
    "kueue",
    "notifications",
    "reaper",
]
START = datetime(2025, 3, 14, 9, tzinfo=UTC)
DAY, MONTH = START.date(), date(2025, 3, 1)
SPEC = "name: train\nsecrets: {HF_TOKEN: hush}\nrun: python train.py\n"
SECRET = "whsec_" + "c2VjcmV0" * 4


@pytest.fixture
def first_models(db):
    """The tables are made anew inside the test's transaction, whose rollback brings the usual ones back."""
    with connection.cursor() as cursor:
        cursor.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    yield MigrationExecutor(connection).migrate([(app, "0001_initial") for app in APPS]).apps
    ContentType.objects.clear_cache()


def fill(models):
    """A lead's job of two hours on 8 GPUs at $2, in a closed month; a budget; and a webhook."""

    def add(model, **fields):
        return models.get_model(model).objects.create(**fields)

    add("accounts.Organisation", id=1, tier="scale", timezone="Europe/Berlin")
    team = add("accounts.Team", name="search")
    user = add("accounts.User", username="lead1", password=make_password(PASSWORD))
    add("accounts.Membership", user=user, team=team, is_lead=True)
    owner = {"team": team, "cost_owner": add("accounts.CostOwner", name="search/ranking", team=team)}
    who = {"user": user, "username": "lead1", **owner}
    ran = {"started_at": START, "ended_at": START + timedelta(hours=2), "accelerator": "H100", "gpus": 8}
    job = add("jobs.Job", name="train", state="succeeded", spec_text=SPEC, **who, **ran)
    attempt = add(
        "jobs.Attempt", job=job, number=1, provider="aws", usd_per_hour=16, needs_posting=False, **ran
    )

    used = {"provider": "aws", "accelerator": "H100", "spot": False, "priced": True, "estimated": False}
    used |= {"seconds": 7200, "gpu_hours": 16, "usd": 32}
    daily = {"day": DAY, "usage_day": DAY, "saved_usd": 0, **used}
    of_job = {"job": job, "usd_per_gpu_hour": 2, **who}
    certain = {"unpriced_gpu_hours": 0, "estimated_usd": 0}
    add("costs.Entry", attempt=attempt, running=False, posted_at=job.ended_at, **of_job, **daily)
    add("costs.DailyTotal", **owner, **daily)
    whole = {"first_day": DAY, "last_day": DAY, "mixed": False, "moved": False}
    add("costs.CostRecord", name="train", **whole, **of_job, **used, **certain)
    statement = add(
        "costs.Statement", month=MONTH, timezone="Europe/Berlin", closed_at=START + timedelta(days=20)
    )
    line = {
        "team": "search",
        "cost_owner": "search/ranking",
        "usage_month": MONTH,
        "gpu_hours": 16,
        "usd": 32,
    }
    add("costs.StatementLine", statement=statement, **line, **certain)

    add("budgets.Budget", team=team, usd=1000, action="block")
    add(
        "notifications.Channel", kind="webhook", team=team, url="https://hooks.example.com/gpu", secret=SECRET
    )
    connection.check_constraints()  # as a commit would; a table with checks pending cannot be altered
    return job.pk


def exported(layout, column):
    out = io.StringIO()
    call_command("export_costs", "--layout", layout, stdout=out)
    return [float(row[column]) for row in csv.DictReader(io.StringIO(out.getvalue()))]


def test_the_first_database_is_whole_after_an_upgrade(first_models, client):
    job_id = fill(first_models)
    assert "jobs.0002_stuck_jobs" in pending_migrations()

    call_command("migrate", verbosity=0)

    assert pending_migrations() == []
    lead = User.objects.get()
    assert lead.check_password(PASSWORD)
    assert (Job.objects.get().spec_text, Channel.objects.get().secret) == (SPEC, SECRET)

    api = api_as(lead)
    job = api.get(f"/api/v1/jobs/{job_id}/").json()
    assert (job["state"], job["stuck"], job["attempts"][0]["usd_per_hour"]) == ("succeeded", None, "16.00")
    assert api.get("/api/v1/costs/summary/").json()["total_usd"] == "32.00"
    for layout in ("records", "daily", "statement"):
        assert exported(layout, "total_usd") == [32]
    assert exported("focus", "BilledCost") == [32]
    (budget,) = api.get("/api/v1/budgets/").json()["results"]
    assert (budget["usd"], budget["action"]) == ("1000.00", "block")
    assert api.patch(f"/api/v1/budgets/{budget['id']}/", {"usd": "2000"}).json()["usd"] == "2000.00"

    client.force_login(lead)
    assert "2h 00m" in client.get(f"/jobs/{job_id}/").text
    assert "$32.00" in client.get("/costs/teams/search/", {"from": MONTH, "to": DAY}).text
    with pytest.raises(DatabaseError, match="Cannot update"), transaction.atomic():
        Entry.objects.update(usd=0)
