"""Grouping and filtering by cluster, week and label: in the API, in CSV and on pages."""

import io
from datetime import date
from decimal import Decimal
from itertools import permutations

import pytest
from django.core.management import call_command

from costs import ledger
from costs.charges import posting
from costs.finance import corrections, statements
from costs.models import ChargeKind
from costs.reports import totals
from costs.reports.dimensions import GROUPS
from costs.reports.selection import Selection
from jobs.catalog.models import Cluster
from tests.costs.support import at, billed, column_sum, exported, get, rows_of
from tests.support.organisation import api_as

JUNE = {"from": "2026-06-01", "to": "2026-06-30"}
ODD = "=<b>R&D</b>, 'x'"


@pytest.fixture(autouse=True)
def june(org, time_machine):
    """Jobs cost $31, and charges $96. 7 June is a Sunday."""
    time_machine.move_to(at("2026-07-10T12:00"), tick=False)
    Cluster.objects.create(name="lab", infra="slurm/lab")
    atlas = {"project": "atlas", "2026": "yes", "a__b": "c"}
    billed(org.engineer, org.ranking, "2026-06-07T23:00", 2, "1", cluster="lab", labels=atlas)
    billed(org.engineer, org.ranking, "2026-06-09T00:00", 1, "1", labels={"project": "none"})
    billed(org.engineer, org.ranking, "2026-06-09T00:00", 1, "4")
    billed(org.other_engineer, org.detection, "2026-06-09T00:00", 1, "8", labels={"project": ODD})
    billed(org.other_engineer, org.detection, "2026-06-30T00:00", 1, "16", labels={"project": "atlas"})
    month = date(2026, 6, 1)
    posting.post(
        posting.Source(ChargeKind.UNUSED_COMMITMENT, "lab", "lab"), month, {org.ranking.pk: Decimal(32)}
    )
    posting.post(posting.Source(ChargeKind.ADJUSTMENT), month, {org.detection.pk: Decimal(64)})


def by(user, groups, **query):
    rows = get(user, "summary", group_by=groups, **JUNE, **query)["rows"]
    return [(*row["keys"], Decimal(row["total_usd"])) for row in rows]


def test_rows_by_cluster_week_label_and_two_at_once(org):
    assert by(org.finance, "cluster") == [("none", 93), ("lab", 34)]
    assert by(org.finance, "week") == [("2026-06-01", 97), ("2026-06-08", 14), ("2026-06-29", 16)]
    assert by(org.finance, "label:project") == [
        ("(charges)", 96),
        ("atlas", 18),
        (ODD, 8),
        ("(none)", 4),
        ("none", 1),
    ]
    assert by(org.finance, "label:2026, label:a__b", kind="usage") == [
        ("(none)", "(none)", 29),
        ("yes", "c", 2),
    ]
    assert by(org.finance, "team,week", kind="usage") == [
        ("search", "2026-06-01", 1),
        ("vision", "2026-06-08", 8),
        ("search", "2026-06-08", 6),
        ("vision", "2026-06-29", 16),
    ]
    assert ODD not in str(by(org.lead, "label:project"))


def test_every_pair_of_groups_adds_up_also_after_retention(org):
    billed(org.engineer, org.ranking, "2026-06-09T00:00", 1, "128", labels={"project": "(expired)"})
    ledger.forget([billed(org.engineer, org.ranking, "2026-06-09T00:00", 1, "256", cluster="lab").pk])
    assert ("(expired)", 384) in by(org.finance, "label:project")
    new = {"cluster", "week", "label:project"}
    for groups in permutations([*GROUPS, "label:project"], 2):
        if groups[0] in new:
            rows = totals.summary(Selection(), *groups).rows
            assert sum(row.spend.usd for row in rows) == 511, groups


@pytest.mark.parametrize(
    ("query", "of_jobs", "charged"),
    [
        ({"cluster": "LAB"}, 2, 32),
        ({"cluster": "none"}, 29, 64),
        ({"week": "2026-06-10"}, 14, 0),
        ({"week": "2026-W23"}, 1, 96),
        ({"label:project": "atlas"}, 18, 0),
        ({"label": ["project=atlas", "2026=yes"]}, 2, 0),
        ({"label:project": "(none)"}, 4, 0),
        ({"label": f"project={ODD}"}, 8, 0),
    ],
)
def test_a_filter_gives_the_same_in_every_form(org, client, query, of_jobs, charged):
    assert Decimal(get(org.finance, "summary", **query)["total_usd"]) == of_jobs + charged
    assert column_sum(get(org.finance, "records", **query)["results"], "total_usd") == of_jobs
    assert column_sum(exported(org.finance, "records", **query), "total_usd") == of_jobs
    assert column_sum(exported(org.finance, "daily", **query), "total_usd") == of_jobs + charged
    assert api_as(org.finance).get("/api/v1/reaper/waste/", query).status_code == 200
    client.force_login(org.finance)
    assert client.get("/costs/", JUNE | query).context["total"].usd == of_jobs + charged


def test_the_csv_has_a_column_for_each_group_and_runs_no_formula(org):
    rows = exported(org.finance, "summary", group_by="label:project,team", label=f"project={ODD}")
    assert [list(row.items())[:2] for row in rows] == [[("label:project", f"'{ODD}"), ("team", "vision")]]
    out = io.StringIO()
    options = ["--layout=summary", "--group-by=cluster,week", "--label=project=atlas", "--label=a__b=c"]
    call_command("export_costs", *options, stdout=out)
    weeks = [(row["cluster"], row["week"]) for row in rows_of(out.getvalue().encode())]
    assert weeks == [("lab", "2026-06-01"), ("lab", "2026-06-08")]


def test_a_closed_months_answers_stay_and_a_correction_keeps_its_label(org):
    statements.close(date(2026, 6, 1), org.finance)
    closed = by(org.finance, "label:project,cluster")
    attempts = Selection(cluster="lab").entries().first().job.attempts.all()
    corrections.set_rate(attempts, Decimal(2), True, corrections.Signature(org.finance, "agreed"))
    assert by(org.finance, "label:project,cluster") == closed
    july = get(org.finance, "summary", group_by="label:project,cluster", **{"from": "2026-07-01"})["rows"]
    assert [(row["key"], row["total_usd"]) for row in july] == [("atlas,lab", "2.00")]


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("group_by", "clusters", "is not one of"),
        ("group_by", "team,user,day", "two different"),
        ("group_by", "team,team", "two different"),
        ("group_by", "label:", "no label's key"),
        ("group_by", "label:showback_cost_owner_ref", "Use `cost_owner`"),
        ("label", "project", "project=atlas"),
        ("label:project", "a\0", "Null"),
        ("label:a\0", "b", "no label's key"),
        ("week", "soon", "2026-W05"),
        ("week", "9999-12-31", "2026-W05"),
        ("week", "2026-01-01", "lies outside"),
    ],
)
def test_a_bad_question_is_refused_with_its_fix(org, client, name, value, message):
    reply = api_as(org.finance).get("/api/v1/costs/summary/", JUNE | {name: value})
    assert reply.status_code == 400
    assert message in reply.json()["errors"][0]["message"]
    client.force_login(org.finance)
    way_out = client.get("/costs/", JUNE | {name: value}).context["without"]
    assert client.get(f"/costs/{way_out}").status_code == 200


@pytest.mark.parametrize("query", [{"by": "week", "then": "label:project"}, {"group_by": "cluster,month"}])
def test_each_row_of_a_page_leads_to_its_jobs(org, client, query):
    client.force_login(org.finance)
    page = client.get("/costs/", JUNE | query)
    assert "<b>" not in page.text
    assert sum(row.spend.usd for row in page.context["rows"]) == 127
    for row in page.context["rows"]:
        listed = client.get(row.jobs_url).context["records"] if row.jobs_url else []
        assert sum(record.total_usd for record in listed) == row.spend.jobs_usd


def test_a_page_offers_only_labels_that_its_viewer_may_see_and_a_chip_takes_off_one(org, client):
    client.force_login(org.lead)
    offered = client.get("/costs/", JUNE).context["choices"].labels
    assert offered == ["2026=yes", "a__b=c", "project=atlas", "project=none"]
    first, _ = client.get("/costs/", JUNE | {"label": "project=atlas", "label:2026": "yes"}).context["chips"]
    left = client.get(f"/costs/{first.remove_url}").context["chips"]
    assert [chip.label for chip in left] == ["Label project: atlas"]
