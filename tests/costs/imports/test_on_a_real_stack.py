"""A real worker imports while jobs run, is killed, and serves a browser."""

import os
import signal
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import psycopg
import pytest
import xlsxwriter
from playwright.sync_api import expect

from tests.costs.imports.support import csv_of, row
from tests.support.browser import sign_in
from tests.support.fake_backend import spec_text
from tests.support.follow import Followed
from tests.support.needs import ROOT
from tests.support.stack import Stack, wait_until

pytestmark = pytest.mark.slow

ORGANISATION = """
users: [{username: eng1}, {username: fin1, role: finance}]
teams:
  - {name: search, cost_owners: [search/ranking], members: [eng1]}
  - {name: vision, cost_owners: [vision/detection]}
  - {name: speech, cost_owners: [speech/asr]}
clusters: [{name: local, usd_per_gpu_hour: {H100: "3600"}}]
"""
IMPORT_ON_THE_WORKER = """
from pathlib import Path
from costs.imports import uploads
from tests.support.stack import wait_until
upload = uploads.receive(Path("usage.csv").read_bytes(), "usage.csv", User.objects.get(username="fin1"))
wait_until(lambda: ImportUpload.objects.filter(pk=upload.pk, state="ready").exists())
uploads.confirm(upload, uploads.version(upload), upload.by)
"""
CLOSE = """
from datetime import date
from costs.finance import statements
statements.close(date(2026, 1, 1), None)
"""


@pytest.fixture(scope="module")
def stack():
    with Stack({"GPUPLATFORM_BUDGET_GRACE_SECONDS": "1", "PYTHONPATH": str(ROOT)}) as stack:
        stack.apply(ORGANISATION)
        stack.finance = stack.api("fin1")
        yield stack


def spend_of(stack, team):
    today = datetime.now(UTC).date()
    query = {"team": team, "from": today - timedelta(days=30), "to": today}
    return stack.finance.get("/api/v1/costs/summary/", params=query).json()["total_usd"]


@contextmanager
def holding_up_an_import_for(stack, cost_owner):
    """The import writes its first batch, and then waits to check its references to this row."""
    with psycopg.connect(stack.settings["DATABASE_URL"]) as connection:
        connection.execute("SELECT FROM accounts_costowner WHERE name = %s FOR UPDATE", [cost_owner])
        yield


def test_billing_goes_on_during_an_import_that_shows_whole_after_a_kill(stack):
    rows = [row("1", cost_owner="vision/detection"), row("2", cost_owner="vision/detection")]
    (stack.directory / "usage.csv").write_bytes(csv_of(*rows))
    with holding_up_an_import_for(stack, "vision/detection"):
        stack.python(IMPORT_ON_THE_WORKER)
        wait_until(lambda: stack.sql("SELECT 1 FROM pg_locks WHERE NOT granted"), "the import to wait")

        job = Followed.submit(stack, stack.api("eng1"), spec_text(run="sleep 900"))
        job.reaches("running")  # A budget this small would not admit it.
        budget = {"team": "search", "usd": "2", "thresholds": [100], "action": "stop"}
        assert stack.api("admin").post("/api/v1/budgets/", json=budget).ok
        assert job.reaches("cancelled")["stop_reason"] == "budget"
        assert spend_of(stack, "vision") == "0.00"
        assert "Close it when that is done" in stack.manage("shell", "--command", CLOSE, check=False).stderr
        os.kill(stack.pid_of("worker"), signal.SIGKILL)

    def spend():
        found = spend_of(stack, "vision")
        return found if found != "0.00" else None

    assert wait_until(spend, "another worker to import it") == "96.00"
    assert stack.sql("SELECT state, tries FROM costs_importupload WHERE file = 'usage.csv'") == [
        ("imported", 2)
    ]


@pytest.mark.browser
def test_finance_previews_a_workbook_imports_it_and_undoes_it(stack, page, tmp_path):
    start = datetime.now(UTC).replace(hour=9, minute=0, second=0, microsecond=0, tzinfo=None) - timedelta(
        days=2
    )
    with xlsxwriter.Workbook(
        tmp_path / "cluster.xlsx", {"default_date_format": "dd/mm/yy hh:mm"}
    ) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, ["Job ID", "Cost owner", "GPUs", "Start", "End", "USD per hour"])
        sheet.write_row(1, 0, [7001, "speech/asr", 8, start, start + timedelta(hours=4), 30.5])
        sheet.write_row(2, 0, [7002, "speech/tts", 1, start, start + timedelta(hours=9), 2])
    stack.set_password("fin1", "a long password")
    sign_in(page, stack.url, "fin1", "a long password")
    page.goto(f"{stack.url}/costs/finance/")
    page.get_by_role("link", name="Import past jobs").click()
    page.get_by_label("File").set_input_files(tmp_path / "cluster.xlsx")
    page.get_by_role("button", name="Preview").click()

    expect(page.locator("#amount")).to_have_text("$140.00")
    preview = page.inner_text("main")
    for text in (f"{start.day} {start:%b %Y}, 13:00 UTC", "9h 00m", "$122.00", "New cost owners: speech/tts"):
        assert text in preview
    assert spend_of(stack, "speech") == "0.00"

    page.get_by_role("button", name="Import 2 jobs").click()
    expect(page.get_by_role("link", name="See the spend")).to_be_visible()
    assert spend_of(stack, "speech") == "140.00"

    page.get_by_role("link", name="All imports").click()
    listed = page.get_by_role("row").filter(has_text="cluster.xlsx")
    page.once("dialog", lambda dialog: dialog.accept())
    listed.get_by_role("button", name="Undo").click()
    expect(listed).to_contain_text("Undone")
    assert spend_of(stack, "speech") == "0.00"
    assert stack.sql("SELECT name FROM accounts_costowner WHERE name LIKE 'speech/%'") == [("speech/asr",)]
