"""Adjustments, and with them how any charge shows in reports, exports and budgets."""

from decimal import Decimal

import pgtrigger
import pytest

from costs.budgets import usage
from costs.budgets.models import Budget
from costs.budgets.views.panel import uncounted_corrections
from costs.charges.adjustments import adjust
from costs.charges.posting import Source, post
from costs.finance import statements
from costs.models import Charge, ChargeKind, Statement
from costs.reports.dimensions import GROUPS
from gpuplatform.accounts.changes.renaming import rename
from gpuplatform.accounts.changes.teams import delete_unused
from gpuplatform.accounts.models import AuditEvent
from gpuplatform.core.problems import Refusal
from tests.costs.charges.support import IN_JULY, IN_JUNE, JULY, JUNE, statement
from tests.costs.support import billed, column_sum, exported, get
from tests.support.organisation import api_as

CREDIT = {"cost_owner": "search/ranking", "month": "2026-06", "usd": "-12.50", "reason": "An outage"}
LAYOUTS = ("daily", "statement", "focus", "summary")


def send(user, key="", **changes):
    headers = {"Idempotency-Key": key}
    return api_as(user).post("/api/v1/costs/charges/", CREDIT | changes, format="json", headers=headers)


@pytest.fixture
def june(org):
    billed(org.engineer, org.ranking, "2026-06-02T00:00", 10)
    adjust(org.finance, org.ranking, JUNE, Decimal("-12.50"), "An outage")
    post(Source(ChargeKind.INVOICE_DIFFERENCE, "aws"), JUNE, {org.detection.pk: Decimal(7)})


def test_finance_posts_one_and_only_its_team_sees_it(org):
    reply = send(org.finance)
    assert reply.status_code == 201
    expected = CREDIT | {"kind": "adjustment", "team": "search", "by": "fin1", "correction": False}
    assert reply.json().items() >= expected.items()
    assert get(org.engineer, "charges", month="2026-06")["results"] == [reply.json()]
    assert get(org.finance, "charges", month="2026-07")["results"] == []
    assert get(org.other_lead, "charges")["results"] == statement(org.other_lead) == []
    assert AuditEvent.objects.get(action="cost.adjust").detail["reason"] == "An outage"


def test_a_key_makes_a_repeat_harmless(org):
    assert send(org.finance, "once").json() == send(org.finance, "once").json()
    assert send(org.finance, "once", usd="1").status_code == 409
    send(org.finance)
    assert Charge.objects.count() == 2


@pytest.mark.parametrize(
    "change",
    [
        *({"usd": usd} for usd in ("0", "NaN", "1,5", "0.0000001", "99999999999")),
        *({"month": month} for month in ("2026-08", "June", "0026-06", 6)),
        {"cost_owner": "nobody"},
        {"reason": " "},
    ],
    ids=str,
)
def test_bad_input_is_refused_at_its_field(org, change):
    reply = send(org.finance, **change)
    assert (reply.status_code, [error["field"] for error in reply.json()["errors"]]) == (400, list(change))
    assert not Charge.objects.exists()


def test_every_grouping_and_layout_adds_up_with_charges(org, june):
    for group in GROUPS:
        summary = get(org.finance, "summary", group_by=group)
        assert (summary["total_usd"], summary["charges_usd"]) == ("24.50", "-5.50")
        assert column_sum(summary["rows"], "total_usd") == Decimal("24.50")
    by_user = get(org.finance, "summary", group_by="user")["rows"]
    assert [(row["key"], row["total_usd"]) for row in by_user] == [("eng1", "30.00"), ("(charges)", "-5.50")]
    for query, usd in [
        ({}, "24.5"),
        ({"kind": "usage"}, "30"),
        ({"kind": "adjustment"}, "-12.5"),
        ({"provider": "aws"}, "7"),
        ({"team": "search"}, "17.5"),
        ({"user": "eng1"}, "30"),
        ({"spot": "false"}, "30"),
        ({"bucket": "unattributed"}, "0"),
    ]:
        for layout in LAYOUTS:
            rows = exported(org.finance, layout, **query)
            assert column_sum(rows, "BilledCost" if layout == "focus" else "total_usd") == Decimal(usd)
    assert exported(org.finance, "records", kind="adjustment") == []


def test_focus_gives_a_charge_its_month_and_no_quantity(org, june):
    [row] = exported(org.finance, "focus", kind="adjustment")
    assert (row["ChargeCategory"], row["ChargeFrequency"], row["ListCost"]) == (
        "Credit",
        "One-Time",
        "-12.500000",
    )
    assert (row["ChargePeriodStart"], row["ChargePeriodEnd"]) == (
        "2026-06-01T00:00:00Z",
        "2026-07-01T00:00:00Z",
    )
    assert row["ConsumedQuantity"] == row["PricingUnit"] == row["ChargeClass"] == ""


def test_a_cost_owners_lines_add_up_to_its_exact_cents(org):
    """Rounded line by line, ranking would get both odd cents: 10.01 for its 10.00."""
    source = Source(ChargeKind.INVOICE_DIFFERENCE, "local")
    billed(org.engineer, org.ranking, "2026-06-02T00:00", 1, "9.005")
    billed(org.engineer, org.detection, "2026-06-02T00:00", 1, "1.004")
    post(source, JUNE, {org.ranking.pk: Decimal("0.995"), org.detection.pk: Decimal("0.004")})
    assert [usd for *_, usd in statement(org.finance)] == ["9.01", "0.99", "1.01", "0.00"]


def test_budgets_count_only_jobs(org):
    billed(org.engineer, org.ranking, "2026-07-02T00:00", 10)
    adjust(org.finance, org.ranking, JULY, Decimal(500), "Support")
    [status] = usage.statuses([Budget.objects.create(team=org.search, usd=100)])
    assert (status.spent_usd, uncounted_corrections(status)) == (30, 0)


def test_a_closed_month_stays_as_it_is(org, june):
    def exports():
        users = (org.finance, org.lead, org.other_lead)
        return [get(user, "export", layout=layout, **IN_JUNE) for layout in LAYOUTS for user in users]

    statements.close(JUNE, org.finance)
    before = exports()
    assert send(org.finance).json()["correction"]
    rename(org.detection, "vision/renamed", org.admin)
    rename(org.vision, "sight", org.admin)
    assert exports() == before
    [row] = exported(org.finance, "statement", **IN_JULY)
    assert (row["kind"], row["usage_month"], row["total_usd"]) == ("adjustment", "2026-06", "-12.50")
    assert exported(org.finance, "focus", **IN_JULY)[0]["ChargeClass"] == "Correction"


def test_a_month_closed_before_there_were_charges_keeps_its_columns(org):
    billed(org.engineer, org.ranking, "2026-06-02T00:00", 10)
    statements.close(JUNE, org.finance)
    send(org.finance)

    def last_columns():
        return [list(exported(org.finance, layout, **IN_JUNE)[0])[-1] for layout in LAYOUTS]

    assert last_columns() == ["kind", "gl_code", "Tags", "charges_usd"]
    with pgtrigger.ignore("costs.Statement:unchangeable"):
        Statement.objects.update(has_charge_columns=False)
    assert last_columns() == ["usage_date", "total_usd", "x_Estimated", "estimated_usd"]


def test_a_team_with_charges_is_not_deleted(org, june):
    with pytest.raises(Refusal, match="vision has costs"):
        delete_unused(org.vision, org.admin)
