import re
from datetime import date
from decimal import Decimal
from html import unescape

import pytest
import time_machine

from costs.finance import corrections
from costs.tasks import post_due
from gpuplatform.accounts.models import Organisation
from jobs.models import Job
from reaper.models import DailyUse
from reaper.waste import tally
from tests.support.gpus import at, gpu_job, record
from tests.support.organisation import api_as, make_attempt


@pytest.fixture(autouse=True)
def three_hours_in():
    with time_machine.travel(at(180), tick=False):
        yield


def waste(viewer, **filters):
    post_due()
    tally()
    return api_as(viewer).get("/api/v1/reaper/waste/", filters).json()


def test_idle_dollars_and_mean_use_by_team_user_and_job(org):
    half = gpu_job(org, lambda m: 80 if m <= 90 else 0, 80)
    idle = gpu_job(org, 10, user=org.other_engineer, owner=org.detection)
    whole = waste(org.finance)
    assert (whole["idle_usd"], whole["idle_gpu_hours"], whole["measured_gpu_hours"]) == (
        "13.50",
        "4.50",
        "9.00",
    )
    for by, keys in {
        "team": ["vision", "search"],
        "user": ["eng3", "eng1"],
        "job": [idle.pk, half.pk],
    }.items():
        rows = waste(org.finance, group_by=by)["rows"]
        assert [row["key"] for row in rows] == list(map(str, keys))
        assert [(row["idle_usd"], round(row["mean_utilization"])) for row in rows] == [
            ("9.00", 10),
            ("4.50", 60),
        ]
    assert waste(org.engineer)["idle_usd"] == "4.50"
    assert waste(org.engineer, team="vision")["rows"] == []


def test_idle_dollars_follow_a_correction(org):
    job, signed = gpu_job(org, 0), corrections.Signature(org.finance, "Invoice")
    assert waste(org.finance)["idle_usd"] == "9.00"
    corrections.set_rate(job.attempts.all(), Decimal(5), True, signed)
    assert waste(org.finance)["idle_usd"] == "15.00"

    Job.objects.update(state="succeeded", ended_at=at(180))
    attempt = job.attempts.get()
    corrections.revise_attempt(attempt, Decimal(5), attempt.started_at, attempt.started_at, signed)
    tally()
    assert not DailyUse.objects.exists()


@pytest.mark.parametrize(("power", "idle_usd"), [(19, "9.00"), (85, "0.00"), (0, "0.00"), (None, "0.00")])
def test_a_hang_counts_as_waste(org, power, idle_usd):
    gpu_job(org, 100, power=power)
    assert waste(org.finance)["idle_usd"] == idle_usd


def test_time_without_readings_is_neither_idle_nor_busy(org):
    gpu_job(org, lambda m: None if 60 < m < 120 else 0)
    gpu_job(org, user=org.teammate)
    assert waste(org.admin)["idle_usd"] == "6.00"
    assert waste(org.admin, user="eng2")["mean_utilization"] is None


def test_each_attempt_is_idle_at_its_own_rate_and_unpriced_time_is_named(org):
    job = gpu_job(org, 0, attempt={"hours": 1})
    make_attempt(job, at(90), hours=0.5, usd_per_hour="10")
    make_attempt(job, at(120), usd_per_hour=None)
    found = waste(org.admin)
    assert (found["idle_usd"], found["idle_gpu_hours"], found["unpriced_idle_gpu_hours"]) == (
        "8.00",
        "2.50",
        "1.00",
    )


def test_waste_never_exceeds_the_cost_where_more_gpus_report_than_are_paid_for(org):
    gpu_job(org, 0, 0, 0, 0, gpus=1)
    assert waste(org.admin)["idle_usd"] == "9.00"


def test_days_follow_the_organisations_zone_and_a_second_tally_adds_only_what_is_new(org):
    Organisation.objects.update_or_create(id=1, defaults={"timezone": "Pacific/Marquesas"})  # UTC-9:30
    job = gpu_job(org, 0, minutes=60)
    tally()
    record(job, lambda m: 0 if m > 60 else None, minutes=120)
    tally()
    tally()
    days = dict(DailyUse.objects.values_list("day", "idle_usd"))
    assert days == {date(2026, 3, 13): Decimal("1.5"), date(2026, 3, 14): Decimal("4.5")}


def test_the_spend_pages_panel_shows_the_same_figures(org, client):
    gpu_job(org, 0, name="<b>sleepy</b>")
    waste(org.lead)
    client.force_login(org.lead)
    assert "/reaper/waste/" in client.get("/costs/teams/search/").text
    panel = client.get("/reaper/waste/?team=search").text
    assert "<strong>$9.00</strong> went to 3.00 idle GPU-hours" in panel
    assert "&lt;b&gt;sleepy" in panel
    narrower = re.search(r'href="([^"]+)">eng1<', panel)[1]
    assert "<strong>$9.00</strong>" in client.get(f"/reaper/waste/{unescape(narrower)}").text
    assert "waste is not known" in client.get("/reaper/waste/?to=2026-03-01").text
    assert client.get("/reaper/waste/?from=soon").status_code == 400


def test_idle_time_without_any_price_does_not_read_as_free(org, client):
    gpu_job(org, 0, attempt={"usd_per_hour": None})
    waste(org.lead)
    client.force_login(org.lead)
    panel = client.get("/reaper/waste/").text
    assert ("at a price that is not known" in panel, "$0.00" in panel) == (True, False)
