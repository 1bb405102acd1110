import html
import json
import re
from datetime import date
from decimal import Decimal

import pytest
from django.urls import reverse

from costs import ledger
from costs.finance import statements
from gpuplatform.core.money import dollars
from jobs.admission.approval import approve
from jobs.models import Job
from jobs.states import State
from tests.costs.support import at, billed, column_sum, rows_of
from tests.jobs.admission.support import ask, limit
from tests.support.fake_backend import spec_text
from tests.support.organisation import api_as, make_attempt, make_job

TEAM = "/costs/teams/search/"


@pytest.fixture
def june(org, time_machine):
    time_machine.move_to(at("2026-06-10T12:00"), tick=False)
    billed(org.engineer, org.ranking, "2026-05-05T00:00", 10)
    billed(org.engineer, org.ranking, "2026-06-02T00:00", 10, "1.00", spot=True, on_demand_usd_per_hour=3)
    billed(
        org.teammate,
        org.ranking,
        "2026-06-04T00:00",
        4,
        state=State.FAILED,
        name="<b>oom</b>",
        estimated=True,
    )
    billed(org.teammate, org.ranking, "2026-06-04T00:00", 7, rate=None, provider="aws")
    billed(org.other_engineer, org.detection, "2026-06-04T00:00", 100, name="not-ours")
    make_attempt(make_job(org.engineer, org.ranking), at("2026-06-10T06:00"))
    ledger.post_due()
    return org


def open_as(client, user, url):
    client.force_login(user)
    response = client.get(url)
    assert response.status_code == 200
    return response


def test_the_team_page_has_the_month_so_far_and_where_it_is_heading(june, client):
    page = open_as(client, june.lead, TEAM)
    seen = page.context
    assert (seen["total"].usd, seen["earlier_total"].usd, seen["change"]) == (40, 30, 33)
    assert (seen["total"].saved_usd, seen["failed"]["usd"], seen["total"].unpriced_gpu_hours) == (20, 12, 7)
    assert seen["running"] == {"jobs": 1, "unpriced": 0, "usd_per_hour": 3}
    assert seen["forecast"] == 40 + Decimal(30) / Decimal("7.5") * Decimal("20.5")
    assert [record.total_usd for record in seen["costliest"]] == [18, 12, 10, None]
    assert "&lt;b&gt;oom" in page.text
    assert "not-ours" not in page.text


def test_the_team_page_names_what_waits_for_its_viewers_approval(org, backend, client):
    limit(approval_over_usd_per_hour=5)
    job, _leads_own = ask(org.engineer, 4), ask(org.lead, 4)
    spec = spec_text() + "\nmatrix: {SEED: [1, 2, 3]}\n"
    assert api_as(org.engineer).post("/api/v1/sweeps/", {"spec": spec}).status_code == 201
    points = list(Job.objects.exclude(sweep=None).order_by("pk"))
    page = open_as(client, org.lead, TEAM)
    assert page.context["to_approve"] == [job, points[0]]
    assert reverse("jobs:approval", args=[job.pk]) in page.text
    for user in (org.teammate, org.finance):
        assert "your approval" not in open_as(client, user, TEAM).text
    approve(job, org.lead)
    assert open_as(client, org.lead, TEAM).context["to_approve"] == [points[0]]


def test_on_the_first_of_january_the_year_that_ended_is_one_click_away(org, client, time_machine):
    time_machine.move_to(at("2027-01-01T12:00"), tick=False)
    for start, hours in [("2025-12-31T00:00", 1), ("2026-01-01T00:00", 2), ("2026-12-31T20:00", 8)]:
        billed(org.engineer, org.ranking, start, hours, "1.00")
    page = open_as(client, org.lead, TEAM)
    assert re.search(r'GPU-hours</a>\s+on\s+<span class="nowrap">1 Jan 2027', page.text)
    urls = {link.label: link.url for link in page.context["presets"]}
    year = client.get(TEAM + urls["2026"])
    assert (year.context["total"].usd, year.context["earlier_total"].usd) == (6, 1)
    assert re.search(r'GPU-hours</a>\s+in\s+<span class="nowrap">1 Jan</span>', year.text)


@pytest.mark.parametrize("by", ["cost_owner", "user", "provider", "accelerator", "spot"])
def test_each_row_and_each_bar_leads_to_jobs_that_add_up_to_it(june, client, by):
    seen = open_as(client, june.lead, f"{TEAM}?by={by}").context
    for row in seen["rows"]:
        assert (
            sum(record.total_usd or 0 for record in client.get(row.jobs_url).context["records"])
            == row.spend.usd
        )
    bars = json.loads(seen["over_time"])["data"]
    assert sum(sum(bar["y"]) for bar in bars) == 40
    for bar in bars:
        assert (
            client.get(bar["meta"]["href"].format(*bar["customdata"][3])).context["total"].usd == bar["y"][3]
        )


def test_every_csv_of_a_page_adds_up_to_the_page(june, client):
    page = open_as(client, june.lead, f"{TEAM}?by=user&provider=local")
    links = re.findall(r'href="(/costs/export/[^"]+)"', page.text)
    assert len(links) == 5
    for link in links:
        rows = rows_of(b"".join(client.get(html.unescape(link)).streaming_content))
        assert column_sum(rows, "BilledCost" if "focus" in link else "total_usd") == 40


def test_the_organisation_ranks_the_teams_that_one_may_see(june, client):
    def ranking(user):
        return [(*row.keys, row.spend.usd) for row in open_as(client, user, "/costs/").context["rows"]]

    assert ranking(june.finance) == [("vision", 300), ("search", 40)]
    assert ranking(june.engineer) == [("search", 40)]
    assert client.get("/costs/teams/vision/").status_code == 404


def test_every_row_of_the_ranking_leads_to_a_page_that_opens(june, client):
    billed(june.engineer, june.detection, "2026-06-04T00:00", 1)
    billed(june.engineer, None, "2026-06-04T00:00", 1)
    rows = open_as(client, june.engineer, "/costs/").context["rows"]
    assert [client.get(row.page_url or row.jobs_url).context["total"].usd for row in rows] == [40, 3, 3]


def test_an_engineer_sees_their_own_spend(june, client):
    assert f'id="total">{dollars(Decimal(28))}<' in open_as(client, june.engineer, "/costs/me/").text


@pytest.mark.parametrize(
    "query",
    [
        "from=2025-01-01&to=2026-06-10",
        "from=2026-06-04&to=2026-06-04",
        "to=2026-12-31&from=2026-06-01",
        "from=2027-01-01",
    ],
)
def test_any_range_is_drawn(june, client, query):
    seen = open_as(client, june.finance, f"/costs/?{query}").context
    drawn = json.loads(seen["running_total"])["data"][0]["y"][-1] if seen["rows"] else 0
    assert drawn == seen["total"].usd


@pytest.mark.parametrize(
    "query", ["from=yesterday", "from=0001-01-01", "to=9999-12-31", "by=colour", "user=%00"]
)
def test_a_bad_filter_gets_a_page_that_says_so(june, client, query):
    client.force_login(june.lead)
    response = client.get(f"{TEAM}?{query}")
    assert (response.status_code, "cannot be used" in response.text) == (400, True)


@pytest.mark.parametrize("bad", ["to=2026-05-01", "to=9999-12-31", "spot=maybe"])
def test_going_on_without_a_bad_filter_keeps_the_others(june, client, bad):
    client.force_login(june.lead)
    without = client.get(f"{TEAM}?from=2026-06-03&user=eng2&{bad}").context["without"]
    assert without == "?from=2026-06-03&user=eng2"
    assert client.get(TEAM + without).context["total"].usd == 12


def test_days_still_to_come_are_not_compared(june, client):
    billed(june.engineer, june.ranking, "2026-05-20T00:00", 100)
    seen = open_as(client, june.lead, f"{TEAM}?from=2026-06-01&to=2026-06-30").context
    assert (str(seen["earlier"].end), seen["change"]) == ("2026-05-10", 33)


def test_what_has_no_price_is_neither_forecast_nor_running_for_nothing(june, client):
    make_attempt(make_job(june.engineer, june.ranking), at("2026-06-10T06:00"), None, None, provider="aws")
    ledger.post_due()
    assert "<strong>$3.00/h</strong> 2 jobs, 1 unpriced" in open_as(client, june.lead, TEAM).text
    assert "Forecast for June <strong>unpriced<" in client.get(f"{TEAM}?provider=aws").text


def test_corrections_have_no_forecast(june, client):
    statements.close(date(2026, 5, 1), june.finance)
    billed(june.engineer, june.ranking, "2026-05-20T00:00", 1)
    page = open_as(client, june.lead, f"{TEAM}?corrections=true")
    assert (page.context["total"].usd, "Forecast" in page.text) == (3, False)


@pytest.mark.parametrize(
    ("tile", "said"), [("Saved by spot", "Spot saved $20.00."), ("Running now", "Running now: $3.00/h.")]
)
def test_a_figure_that_is_no_sum_of_costs_is_repeated_above_its_jobs(june, client, tile, said):
    link = re.search(f'href="([^"]+)"> ?{tile}', open_as(client, june.lead, TEAM).text)[1]
    assert said in client.get(html.unescape(link)).text


def test_an_empty_range_names_the_spend_before_it_and_offers_an_admin_the_import(june, client):
    url = "/costs/?from=2026-05-06&to=2026-05-06"
    page = open_as(client, june.lead, url).text
    assert ("$30.00</a> was spent" in page, "Import past jobs" in page) == (True, False)
    assert "Import past jobs" in open_as(client, june.admin, url).text


def test_panels_get_the_filter_of_the_page(june, client):
    seen = open_as(client, june.lead, TEAM).context
    assert seen["panels"] == [reverse("reaper:waste-panel") + "?from=2026-06-01&to=2026-06-10&team=search"]


def test_records_are_searched_by_name(june, client):
    seen = open_as(client, june.lead, "/costs/records/?q=OOM").context
    assert ([record.name for record in seen["records"]], seen["total"].usd) == (["<b>oom</b>"], 12)


def test_the_job_panel_has_each_attempt_with_its_rate(org, client):
    job = make_job(org.engineer, org.ranking, State.SUCCEEDED, gpus=2)
    make_attempt(job, at("2026-01-01T00:00"), 1, "3.00", spot=True)
    make_attempt(job, at("2026-01-01T02:00"), 2, None)
    ledger.post_due()
    page = open_as(client, org.finance, f"/costs/jobs/{job.pk}/")
    assert [cost[1:] for cost in page.context["attempts"]] == [(Decimal("1.5"), 2, 3), (None, 4, None)]
    assert "every 5s" not in page.text
    client.force_login(org.other_engineer)
    assert client.get(f"/costs/jobs/{job.pk}/").status_code == 404
