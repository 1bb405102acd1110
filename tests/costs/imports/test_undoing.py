from datetime import date, timedelta
from decimal import Decimal
from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from costs import ledger
from costs.budgets import usage
from costs.budgets.models import Budget
from costs.finance import corrections, retention, statements
from costs.finance.corrections import Signature
from costs.imports import undoing
from costs.models import CostRecord, DailyTotal, Entry, Import, MonthlyTotal
from costs.reports import totals
from costs.reports.selection import Selection
from gpuplatform.accounts.changes.tier import change_tier
from gpuplatform.accounts.models import AuditEvent, CostOwner, Membership, Team
from gpuplatform.core.problems import Refusal
from jobs.models import Attempt, Job
from tests.costs.imports.support import imported, row, undo
from tests.costs.support import assert_totals_match_entries, at, billed, exported, get, purge_after_notice

MARCH, APRIL = date(2026, 3, 1), date(2026, 4, 1)
YEAR = {"from": "2026-01-01", "to": "2026-12-31"}
IN_MARCH = {"from": "2026-03-01", "to": "2026-03-31"}
LAYOUTS = ("daily", "statement", "focus", "summary", "records")
ROWS = [
    row("march", start="2026-03-10 10:00", end="2026-03-10 12:00"),  # $48
    row("both", start="2026-03-31 23:00", end="2026-04-01 02:00", cost_owner="speech/asr"),  # $24 + $48
    row("april", start="2026-04-03 10:00", end="2026-04-03 11:00", cost_owner="search/new"),  # $24
    row("unsettled", start="2026-03-12 10:00", end="2026-03-12 11:00", cost_owner="", usd_per_hour=""),
]


@pytest.fixture(autouse=True)
def in_april(org, time_machine):
    time_machine.move_to(at("2026-04-15T12:00"), tick=False)
    billed(org.engineer, org.ranking, "2026-03-10T00:00", 1, "5.00")


def reports(org, dates=YEAR, layouts=LAYOUTS):
    """Without the jobs' own numbers, which a second import gives anew."""
    found = {layout: exported(org.finance, layout, **dates) for layout in layouts}
    for record in found.get("records", []):
        del record["job_id"]
    groups = ("team", "cost_owner", "user", "provider", "accelerator", "day", "month")
    return found | {group: get(org.finance, "summary", group_by=group, **dates) for group in groups}


def usd_by_month():
    return {month: spend.usd for (month,), spend in totals.summary(Selection(), "month").rows}


def test_undo_leaves_no_trace_and_a_second_import_is_like_the_first(org):
    def tables():
        models = (Job, Attempt, Entry, CostRecord, DailyTotal, MonthlyTotal, Team, CostOwner)
        return [list(model.objects.order_by("pk").values()) for model in models]

    before = tables()
    first = imported(*ROWS)
    once = reports(org)
    undo(first.import_id, org.finance)
    assert tables() == before
    assert imported(*ROWS).size == first.size
    assert reports(org) == once
    event = AuditEvent.objects.get(action="history.undo")
    assert (event.actor, event.detail) == (
        org.finance,
        {"id": first.import_id, "jobs": 4, "total_usd": "144.000000"},
    )


def test_what_a_closed_month_counted_is_corrected_in_the_open_one(org, client):
    first = imported(*ROWS)
    statements.close(MARCH, org.finance)
    closed = reports(org, IN_MARCH)
    undo(first.import_id)
    assert reports(org, IN_MARCH) == closed
    assert usd_by_month() == {"2026-03": 77, "2026-04": -72}
    assert totals.total(Selection()) == totals.total(Selection(state="succeeded", provider="local"))
    assert set(Job.objects.values_list("origin", flat=True)) == {"submitted", "undone"}
    assert_totals_match_entries()

    client.force_login(org.finance)
    assert client.get("/costs/finance/?month=2026-03").context["is_settled"]
    assert f"Import {first.import_id} undone." in client.get("/costs/finance/").text

    imported(*ROWS)
    assert reports(org, IN_MARCH) == closed
    assert client.get("/costs/finance/").context["unpriced"].gpu_hours == 8


def test_across_a_close_the_second_import_cancels_the_correction(org):
    first = imported(*ROWS[:3])
    statements.close(MARCH, org.finance)
    totalled = ("daily", "statement", "focus", "summary")  # The records also list the undone jobs.
    once = reports(org, layouts=totalled)
    undo(first.import_id)
    imported(*ROWS[:3])
    assert reports(org, layouts=totalled) == once


def test_an_import_into_a_closed_month_goes_whole_while_its_correction_is_open(org):
    statements.close(MARCH, org.finance)
    before = reports(org)
    undo(imported(*ROWS).import_id)
    assert reports(org) == before
    assert Job.objects.count() == 1


def test_corrections_go_with_the_import(org):
    first = imported(*ROWS)
    corrections.set_rate(
        Attempt.objects.filter(usd_per_hour=None), Decimal(9), True, Signature(org.finance, "x")
    )
    undo(first.import_id)
    assert usd_by_month() == {"2026-03": 5}


@pytest.mark.parametrize("is_closed", [False, True])
def test_jobs_that_retention_has_removed_are_taken_back_too(org, client, time_machine, is_closed):
    budget = Budget.objects.create(user=org.engineer, usd=1000, period="quarter")
    first = imported(*ROWS)
    if is_closed:
        statements.close(MARCH, org.finance)
    time_machine.move_to(at("2026-06-30T12:00"), tick=False)
    assert purge_after_notice() == 4  # all but the one of 3 April
    closed = reports(org, IN_MARCH)

    undo(first.import_id)
    assert usd_by_month() == ({"2026-03": 77, "2026-06": -72} if is_closed else {"2026-03": 5})
    assert totals.total(Selection()) == totals.Spend(usd=5, gpu_hours=1)
    assert usage.statuses([budget])[0].spent_usd == 0
    if is_closed:
        assert reports(org, IN_MARCH) == closed
        stand_in = Job.objects.get()
        ledger.post([stand_in.pk])
        june = exported(org.finance, **{"from": "2026-06-01", "to": "2026-06-30"})
        assert {record["cost_owner"]: record["total_usd"] for record in june} == {
            "search/ranking": "-48.000000",
            "speech/asr": "-24.000000",
            "unattributed": "",
        }
        client.force_login(org.lead)
        assert client.get(stand_in.get_absolute_url()).status_code == 200
        assert client.get(f"/costs/jobs/{stand_in.pk}/").status_code == 200

    change_tier("scale", None)
    assert imported(*ROWS).size == first.size
    assert totals.total(Selection()).usd == 5 + 144


def test_a_team_goes_with_the_last_import_that_needs_it(org):
    first, second = (
        imported(row(job_id, start="2026-04-02 10:00", end="2026-04-02 11:00", cost_owner="speech/asr"))
        for job_id in "12"
    )
    undo(first.import_id)
    assert CostOwner.objects.filter(name="speech/asr").exists()
    undo(second.import_id)
    assert not Team.objects.filter(name="speech").exists()


@pytest.mark.parametrize("use", ["member", "budget", "job"])
def test_a_team_that_has_come_into_use_stays(org, use):
    first = imported(*ROWS)
    team = Team.objects.get(name="speech")
    match use:
        case "member":
            Membership.objects.create(team=team, user=org.engineer)
        case "budget":
            Budget.objects.create(team=team, usd=10, period="month")
        case "job":
            billed(org.engineer, team.cost_owners.get(), "2026-04-10T00:00", 1)
    undo(first.import_id)
    assert Team.objects.filter(name="speech").exists()
    assert CostOwner.objects.filter(name="speech/asr").exists() == (use != "budget")
    assert not CostOwner.objects.filter(name="search/new").exists()


def test_corrections_and_retention_leave_an_import_alone_once_its_undo_is_asked_for(org, time_machine):
    undoing.request_undo(imported(*ROWS[:1]).import_id, None)
    with pytest.raises(Refusal, match="has been undone"):
        corrections.assign_owner(
            Job.objects.filter(origin="imported"), org.detection, Signature(org.finance, "x")
        )
    time_machine.shift(timedelta(days=100))
    retention.purge()
    assert Job.objects.get().origin == "imported"


def test_an_undo_that_fails_midway_changes_nothing_and_can_be_run_again(org, monkeypatch):
    first = imported(*ROWS)
    once = reports(org)
    with monkeypatch.context() as patch:
        patch.setattr(undoing, "audit", lambda *_, **__: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            undo(first.import_id)
    assert reports(org) == once
    undo(first.import_id)
    assert usd_by_month() == {"2026-03": 5}


def test_the_command_undoes_once_and_lists_what_it_can(org):
    first, output = imported(*ROWS, file="usage.csv"), StringIO()
    with pytest.raises(
        CommandError, match=rf"no import 0\.\n.*\n  {first.import_id}: usage.csv, 2026-04-15, 4 jobs"
    ):
        call_command("undo_import", 0)
    call_command("undo_import", first.import_id, stdout=output)
    assert output.getvalue() == f"Undid import {first.import_id} (usage.csv): 4 jobs, $144.00.\n"
    with pytest.raises(CommandError, match="undone already"):
        call_command("undo_import", first.import_id)
    assert Import.objects.get().state == "undone"
