from decimal import Decimal

import pytest

from costs.finance import corrections, statements
from costs.invoices import loading
from costs.invoices.booking import book
from costs.models import Charge, Invoice
from gpuplatform.accounts.models import AuditEvent
from jobs.models import Job
from tests.costs.invoices.support import MARCH, bill_row, load_rows, march
from tests.costs.invoices.test_reconciling import ran
from tests.support.organisation import api_as


def charges():
    return [(each.cost_owner.name, each.usd, each.is_correction) for each in Charge.objects.order_by("pk")]


def post(org, **body):
    path = "/api/v1/costs/reconciliation/book/"
    return api_as(org.finance).post(path, {"month": "2026-03", **body}, format="json").json()


def test_only_changes_are_booked_and_in_a_closed_month_as_corrections(org):
    ran(org)
    for _ in range(2):
        load_rows(
            bill_row("27.125", org.ranking), bill_row(4, org.detection), bill_row(900), bill_row(8, "who")
        )
        post(org)
    first = [("search/ranking", Decimal("-2.875"), False), ("vision/detection", 4, False)]
    assert charges() == first
    assert AuditEvent.objects.get(action="invoice.book").actor == org.finance

    statements.close(MARCH, org.finance)
    load_rows(bill_row("28.125", org.ranking))
    assert post(org)["booked_usd"] == "-3.00"
    assert charges() == [*first, ("search/ranking", 1, True), ("vision/detection", -4, True)]
    assert (march().to_book_usd, post(org)["booked"]) == (0, [])


def test_a_later_correction_of_a_job_is_evened_out(org):
    job = ran(org)
    load_rows(bill_row(40, org.ranking))
    book(MARCH, org.finance)
    corrections.set_rate(job.attempts.all(), Decimal(4), True, corrections.Signature(org.finance, "agreed"))
    assert book(MARCH, org.finance).booked_usd == -10


def test_a_removed_bill_is_taken_back(org):
    load_rows(bill_row(40, org.ranking))
    book(MARCH, org.finance)
    loading.remove(Invoice.objects.get(), org.finance)
    assert book(MARCH, org.finance).booked_usd == -40


@pytest.mark.parametrize(
    ("rows", "reason"),
    [
        ([(90, "", "", "2026-03-01T00:00", 744)], "No row of the bill has its tag"),
        ([(30, "search/ranking", "", "2026-03-10T10:00")], "$60.00 of our figure is from days"),
        ([(60, "", "", "2026-03-01T00:00"), (30, "search/ranking", "", "2026-03-28T10:00")], "$60.00 of our"),
        ([(30, "search/ranking", "10", "2026-03-01T00:00", 744)], "Most of its jobs"),
    ],
)
def test_an_incomplete_bill_wipes_out_nothing_unasked(org, rows, reason):
    for day in ("10", "20", "28"):
        ran(org, day, start=f"2026-03-{day}T10:00")
    load_rows(*(bill_row(*row) for row in rows))
    [held] = post(org)["held"]
    assert reason in held["reason"]
    assert charges() == []
    assert post(org, include_held=True)["booked_usd"] == held["usd"]
    assert post(org) == {"booked_usd": "0.00", "booked": [], "held": []}
    assert march().booked_usd == march().difference_usd


def test_a_job_that_finance_moved_is_not_moved_back_unasked(org):
    ran(org, "train")
    corrections.assign_owner(Job.objects.all(), org.detection, corrections.Signature(org.finance, "theirs"))
    load_rows(bill_row(30, org.ranking, "train", hours=10))
    assert [row.parts for row in march().rows] == [{"other_owner": 30}, {"other_owner": -30}]
    assert len(book(MARCH, org.finance).held) == 2
    assert charges() == []
