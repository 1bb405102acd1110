from decimal import Decimal

import pytest

from costs import ledger
from gpuplatform.accounts.models import Membership
from jobs.states import State
from tests.costs.support import at, billed, exported, get
from tests.support.organisation import api_as, make_attempt, make_job


def record(user, /, **query):
    (found,) = get(user, "records", **query)["results"]
    return found


def some(found, *names):
    return [found[name] for name in names]


def test_half_a_t4_for_ten_hours_is_two_dollars(org):
    placement = {"provider": "aws", "instance_type": "g4dn.xlarge", "zone": "us-east-1a", "accelerator": "T4"}
    job = billed(org.engineer, org.ranking, "2026-01-01T00:00", 10, "0.20", gpus=Decimal("0.5"), **placement)
    assert record(org.lead, job=job.pk) == placement | {
        "job_id": job.pk,
        "name": "train",
        "team": "search",
        "cost_owner": "search/ranking",
        "user": "eng1",
        "spot": False,
        "state": "succeeded",
        "duration_seconds": 36000,
        "gpu_hours": "5.00",
        "usd_per_gpu_hour": "0.40",
        "total_usd": "2.00",
        "unpriced_gpu_hours": "0.00",
        "estimated_usd": "0.00",
    }


def test_a_job_of_seconds_shows_its_exact_rate(org):
    billed(org.engineer, org.ranking, "2026-01-01T00:00", 3 / 3600)
    assert some(record(org.lead), "usd_per_gpu_hour", "total_usd") == ["3.00", "0.0025"]


@pytest.fixture
def recovered(org):
    job = make_job(org.engineer, org.ranking, State.SUCCEEDED)
    make_attempt(
        job, at("2026-01-31T18:00"), 3, "1.00", provider="aws", zone="a", spot=True, on_demand_usd_per_hour=4
    )
    make_attempt(job, at("2026-01-31T23:30"), 1, "5.00", provider="gcp", zone="b")
    ledger.post_due()
    return job


def test_several_placements_show_the_longest_and_the_mean_rate_without_the_gap(org, recovered):
    names = ("provider", "zone", "spot", "duration_seconds", "usd_per_gpu_hour", "total_usd")
    assert some(record(org.lead), *names) == ["aws", "a", True, 4 * 3600, "2.00", "8.00"]
    assert get(org.lead, "summary")["spot_saved_usd"] == "9.00"


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({"to": "2026-01-31"}, ["aws", "3.50", "5.50"]),
        ({"from": "2026-02-01"}, ["gcp", "0.50", "2.50"]),
        ({"provider": "gcp"}, ["gcp", "1.00", "5.00"]),
        ({"spot": "true"}, ["aws", "3.00", "3.00"]),
    ],
)
def test_a_job_counts_only_its_part_inside_the_filter(org, recovered, query, expected):
    assert some(record(org.lead, **query), "provider", "gpu_hours", "total_usd") == expected


def test_unpriced_is_never_zero_and_unattributed_has_a_name(org):
    billed(None, None, "2026-01-01T00:00", 2, rate=None)
    names = ("team", "cost_owner", "total_usd", "usd_per_gpu_hour", "unpriced_gpu_hours")
    assert some(record(org.finance), *names) == ["unattributed", "unattributed", None, None, "2.00"]
    assert some(exported(org.finance)[0], *names) == ["unattributed", "unattributed", "", "", "2.000000"]
    summary = get(org.finance, "summary", group_by="cost_owner")
    assert (summary["unpriced_gpu_hours"], summary["rows"][0]["key"]) == ("2.00", "unattributed")


def test_a_filter_takes_a_name_in_any_case(org):
    ours = billed(org.engineer, org.ranking, "2026-01-05T00:00", 1)
    stranger = make_job(None, None, State.SUCCEEDED)
    stranger.username = "Eng1"
    stranger.save()
    make_attempt(stranger, at("2026-01-05T00:00"), 1)
    ledger.post([stranger.pk])
    for query in ({"team": "Search"}, {"cost_owner": "SEARCH/ranking"}, {"user": "ENG1"}):
        assert record(org.finance, **query)["job_id"] == ours.pk
    assert record(org.finance, user="Eng1")["job_id"] == stranger.pk


def test_each_sees_their_teams_and_their_own_jobs(org):
    billed(org.engineer, org.ranking, "2026-01-01T00:00", 1)
    billed(org.engineer, None, "2026-01-01T00:00", 2)
    billed(org.other_engineer, org.detection, "2026-01-01T00:00", 4)

    def sees(user, **query):
        total = get(user, "summary", **query)["total_usd"]
        assert sum(Decimal(row["total_usd"]) for row in exported(user, **query)) == Decimal(total)
        return total

    assert [sees(user) for user in (org.engineer, org.lead, org.other_lead, org.finance)] == [
        "9.00",
        "3.00",
        "12.00",
        "21.00",
    ]
    assert sees(org.lead, team="vision") == "0.00"
    Membership.objects.filter(user=org.lead).delete()
    assert sees(org.lead) == "0.00"


def test_next_leads_through_every_record_once(org):
    jobs = [billed(org.engineer, org.ranking, "2026-01-01T22:00", hours).pk for hours in range(1, 6)]
    url, seen = "/api/v1/costs/records/?limit=2&to=2026-01-01", []
    while url:
        page = api_as(org.lead).get(url).json()
        url, seen = page["next"], seen + [found["job_id"] for found in page["results"]]
    assert seen == jobs[::-1]


@pytest.mark.parametrize(
    ("route", "query", "field"),
    [
        ("records", "from=31/01/2026", "from"),
        ("records", "from=2026-02-01&to=2026-01-01", "to"),
        ("records", "job=" + "9" * 30, "job"),
        ("records", "team=a%00b", "team"),
        ("summary", "group_by=colour", "group_by"),
        ("export", "layout=xlsx", "layout"),
    ],
)
def test_a_bad_filter_is_refused_at_its_field(org, route, query, field):
    response = api_as(org.finance).get(f"/api/v1/costs/{route}/?{query}")
    assert (response.status_code, [error["field"] for error in response.json()["errors"]]) == (400, [field])


@pytest.mark.parametrize("layout", ["records", "daily", "statement", "focus", "summary"])
def test_the_farthest_dates_and_odd_searches_are_answered(org, layout):
    billed(org.engineer, org.ranking, "2026-01-01T00:00", 1, name="100% {x} 'quoted' %s")
    assert (
        len(
            exported(org.finance, layout, **{"from": "0001-01-01", "to": "9999-12-31"}, q="% {x} 'quoted' %s")
        )
        == 1
    )


@pytest.mark.parametrize("field", ["team", "cost_owner", "user"])
def test_a_misspelt_name_is_refused_and_not_answered_with_zero(org, field):
    reply = api_as(org.finance).get("/api/v1/costs/summary/", {field: "serach"})
    assert reply.status_code == 400
    assert "Check the spelling" in reply.text


def test_a_gpu_type_is_found_in_any_case(org):
    billed(org.engineer, org.ranking, "2026-01-05T00:00", 1)
    assert get(org.finance, "summary", accelerator="h100")["total_usd"] == "3.00"
