from datetime import date
from decimal import Decimal
from importlib import import_module
from unittest import mock

import pytest
from django.db import connection

from costs.finance import corrections, statements
from costs.finance.corrections import Signature
from costs.ledger import difference
from jobs.models import Attempt, Job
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
    summary = get(org.finance, "summary", **JUNE)
    assert (buckets(summary), summary["total_usd"]) == ([0, 0, 0], "74.00")
    assert buckets(get(org.finance, "summary", **BOTH)) == [0, 0, 0]
    assert_totals_match_entries()


def unmarked_changes(target, posted, calendar):
    """Wanted minus posted, as the first release booked it."""
    missing = difference._remainder(target.amounts, posted)
    return [target._replace(amounts=missing)] if any(missing) else []
