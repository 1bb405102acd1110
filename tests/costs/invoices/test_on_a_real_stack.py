"""Chromium, the web server and a worker."""

import gzip
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from playwright.sync_api import expect

from costs import periods
from tests.costs.invoices.support import bill_row, focus_csv
from tests.costs.support import column_sum, rows_of
from tests.support.browser import sign_in
from tests.support.stack import Stack

pytestmark = [pytest.mark.slow, pytest.mark.browser]

ORGANISATION = """
users: [{username: fin1, role: finance}]
teams: [{name: search, cost_owners: [search/ranking]}, {name: vision, cost_owners: [vision/detection]}]
"""


def test_finance_goes_from_an_upload_to_a_closed_month_that_equals_the_bills(page, tmp_path):
    month = periods.previous_month(datetime.now(UTC).date())
    start, end = f"{month:%Y-%m}-10T10:00", f"{month:%Y-%m}-10T20:00"
    (tmp_path / "jobs.csv").write_text(
        "job_id,cost_owner,provider,gpus,start,end,usd_per_hour\n"
        f"1,search/ranking,aws,8,{start},{end},50\n2,vision/detection,azure,1,{start},{end},3\n"
    )
    aws = [bill_row("451.37", "search/ranking", "", start, 10), bill_row(999, "", "", start)]
    azure = bill_row("41.20", "vision/detection", "", start, 12, ProviderName="Microsoft")
    (tmp_path / "aws.csv.gz").write_bytes(gzip.compress(focus_csv(*aws)))
    (tmp_path / "azure.csv").write_bytes(focus_csv(azure))

    with Stack() as stack:
        stack.apply(ORGANISATION)
        stack.manage("import_jobs", str(tmp_path / "jobs.csv"))
        stack.set_password("fin1", "a long password")
        sign_in(page, stack.url, "fin1", "a long password")
        page.goto(f"{stack.url}/costs/finance/?month={month:%Y-%m}")
        expect(page.locator("#total")).to_have_text("$530.00")
        page.get_by_role("link", name="Invoices").click()
        page.get_by_role("link", name="Load a bill").click()
        page.get_by_label("Files").set_input_files([tmp_path / "aws.csv.gz", tmp_path / "azure.csv"])
        page.get_by_role("button", name="Load").click()

        page.get_by_role("link", name="See the differences").click()
        expect(page.get_by_role("region", name="aws")).to_contain_text("Price -$48.63")
        page.get_by_role("button", name="Book the differences").click()
        expect(page.locator("h1")).to_contain_text("Nothing to book")

        page.get_by_role("link", name="The month's statement").click()
        page.once("dialog", lambda dialog: dialog.accept())
        page.get_by_role("button", name="Close the month").click()
        expect(page.locator("h1")).to_contain_text("Closed")
        expect(page.locator("#total")).to_have_text("$492.57")
        page.goto("about:blank")

        query = f"layout=statement&from={month}&to={periods.month_end(month)}"
        lines = rows_of(stack.api("fin1").get(f"/api/v1/costs/export/?{query}").content)
    for cost_owner, usd in (("search/ranking", "451.37"), ("vision/detection", "41.20")):
        own = [line for line in lines if line["cost_owner"] == cost_owner]
        assert column_sum(own, "total_usd") == Decimal(usd)
