from datetime import date
from decimal import Decimal
from importlib import import_module
from unittest import mock

import pytest
from django.db import connection

from costs import ledger
from costs.finance import corrections, statements
from costs.finance.corrections import Signature
from costs.ledger import difference
from costs.models import CostRecord, DailyTotal, MonthlyTotal
from costs.reports import records, totals
from costs.reports.selection import Selection
from jobs.models import Attempt, Job
from jobs.states import State
from tests.costs.support import assert_totals_match_entries, at, billed, column_sum, exported, get

JUNE = {"from": "2026-06-01", "to": "2026-06-30"}
BOTH = {"from": "2026-05-01", "to": "2026-06-30"}
BUCKETS = ("unpriced_gpu_hours", "unattributed_usd", "estimated_usd")


@pytest.fixture
def closed_may(org, time_machine):
    time_machine.move_to(at("2026-06-10T12:00"), tick=False)
    billed(org.engineer, org.ranking, "2026-05-10T00:00", 74, None)
    billed(org.engineer, None, "2026-05-11T00:00", 10, "4.00", estimated=True)
    statements.close(date(2026, 5, 1), org.finance)
    return org


def settle(org):
    signature = Signature(org.finance, "Invoice 17")
    corrections.set_rate(Attempt.objects.filter(usd_per_hour=None), Decimal(1), True, signature)
    corrections.assign_owner(Job.objects.all(), org.ranking, signature)
    corrections.accept_estimates(Attempt.objects.all(), signature)


def buckets(row):
    return [float(row[name]) for name in BUCKETS]


def test_settling_a_closed_month_neither_turns_the_open_buckets_negative_nor_hides_them(closed_may):
    org = closed_may
    settle(org)
    assert buckets(get(org.finance, "summary", **JUNE)) == [0, 0, 0]

    job = billed(org.engineer, org.ranking, "2026-06-02T00:00", 5, None)
    assert buckets(get(org.finance, "summary", **JUNE)) == [5, 0, 0]
    assert buckets(get(org.finance, "summary", **BOTH)) == [5, 0, 0]
    by_month = get(org.finance, "summary", group_by="month", **BOTH)["rows"]
    assert [buckets(row) for row in by_month] == [[74, 40, 40], [5, 0, 0]]
    for layout in ("records", "daily", "statement", "summary"):
        rows = exported(org.finance, layout, **JUNE)
        assert (column_sum(rows, "unpriced_gpu_hours"), column_sum(rows, "estimated_usd")) == (5, 0)
    assert [row["job_id"] for row in exported(org.finance, bucket="unpriced", **JUNE)] == [str(job.pk)]


def test_late_unpriced_use_of_a_closed_month_is_in_the_open_bucket_until_it_is_settled(
    closed_may, time_machine
):
    org = closed_may
    billed(org.engineer, org.ranking, "2026-05-10T00:00", 5, None)
    assert buckets(get(org.finance, "summary", **JUNE)) == [5, 0, 0]
    time_machine.move_to(at("2026-06-20T12:00"), tick=False)
    settle(org)
    for first in ("2026-06-01", "2026-06-15"):
        assert buckets(get(org.finance, "summary", **JUNE | {"from": first})) == [0, 0, 0]


def test_the_migration_marks_the_reversals_that_are_stored_already(closed_may):
    org = closed_may
    with mock.patch("costs.ledger.difference._changes", unmarked_changes):
        settle(org)
    assert buckets(get(org.finance, "summary", **JUNE)) == [-74, -40, -40]

    migration = import_module("costs.migrations.0004_reversals")
    with connection.cursor() as cursor:
        cursor.execute(migration.MARK_REVERSALS)
        cursor.execute(migration.DELETE_EMPTY)
        MonthlyTotal.objects.all().delete()
        cursor.execute(import_module("costs.migrations.0007_sums_that_do_not_grow").SUM_MONTHS)
    summary = get(org.finance, "summary", **JUNE)
    assert (buckets(summary), summary["total_usd"]) == ([0, 0, 0], "74.00")
    assert buckets(get(org.finance, "summary", **BOTH)) == [0, 0, 0]
    assert_totals_match_entries()


def unmarked_changes(target, posted, calendar):
    """Wanted minus posted, as the first release booked it."""
    missing = difference._remainder(target.amounts, posted)
    return [target._replace(amounts=missing)] if any(missing) else []


@pytest.fixture
def half_a_year(org, time_machine):
    """Every other job failed, and each runs over a midnight."""
    time_machine.move_to(at("2026-07-10T12:00"), tick=False)
    for number, day in enumerate(["01-14", "01-31", "02-28", "03-15", "04-30", "05-01", "06-19", "06-30"]):
        state = State.FAILED if number % 2 == 0 else State.SUCCEEDED
        billed(org.engineer, org.ranking, f"2026-{day}T20:00", 5 + number, state=state)
    statements.close(date(2026, 2, 1), org.finance)
    corrections.assign_owner(
        Job.objects.filter(state=State.FAILED), org.detection, Signature(org.finance, "x")
    )
    return org


@pytest.mark.parametrize("start", [None, date(2026, 1, 15), date(2026, 2, 1)])
def test_months_and_stored_records_give_what_the_entries_give(half_a_year, start):
    for end in (None, date(2026, 4, 30), date(2026, 6, 19), date.max):
        for viewer in (half_a_year.finance, half_a_year.engineer):
            selection = Selection(start, end, viewer)
            of_entries = selection.but(q="train")
            assert totals.total(selection) == totals.total(of_entries)
            assert totals.breakdown(selection, "month", "team") == totals.breakdown(
                of_entries, "month", "team"
            )
            assert totals.failed_usd(selection) == totals.failed_usd(of_entries) > 0
            assert records.listed(selection, limit=2, offset=1) == records.listed(of_entries)[1:3]


def test_the_years_page_reads_daily_totals_only_for_the_months_that_it_cuts(half_a_year, client):
    client.force_login(half_a_year.finance)
    year = {"from": "2025-07-11", "to": "2026-07-10"}
    before = client.get("/costs/", year).context
    DailyTotal.objects.filter(day__lt="2026-07-01").delete()
    after = client.get("/costs/", year).context
    assert after["total"] == before["total"]
    assert after["total"].usd == 204


def test_a_job_that_fails_after_losing_its_machines_counts_as_failed(half_a_year):
    before = totals.failed_usd(Selection())
    job = billed(half_a_year.engineer, half_a_year.ranking, "2026-07-10T00:00", 1, state=State.RECOVERING)
    Job.objects.filter(pk=job.pk).update(state=State.FAILED, ended_at=at("2026-07-10T11:59"))
    ledger.post_due()
    assert totals.failed_usd(Selection()) == before + 3


def test_the_migration_sums_the_months_and_finds_the_failed_jobs(half_a_year):
    MonthlyTotal.objects.all().delete()
    CostRecord.objects.update(failed=False)
    migration = import_module("costs.migrations.0007_sums_that_do_not_grow")
    with connection.cursor() as cursor:
        cursor.execute(migration.SUM_MONTHS)
        cursor.execute(migration.MARK_FAILED)
    assert_totals_match_entries()
    assert CostRecord.objects.filter(failed=True).count() == 4
