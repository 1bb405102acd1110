from datetime import timedelta
from pathlib import Path

import pytest
from django.urls import reverse
from django.utils import timezone
from playwright.sync_api import expect

from costs import periods
from tests.costs.budgets.support import make_budget
from tests.costs.support import billed, column_sum, rows_of
from tests.support.browser import sign_in
from tests.support.organisation import PASSWORD, make_organisation

pytestmark = [pytest.mark.browser, pytest.mark.django_db(transaction=True)]


@pytest.fixture
def last_month():
    return periods.previous_month(timezone.localdate())


def test_a_lead_follows_a_bar_to_its_jobs_and_downloads_them(page, live_server, last_month):
    org = make_organisation()
    org.ranking.name = '<a href="/x">%{y}</a> & co'
    org.ranking.save()
    billed(org.engineer, org.ranking, f"{last_month}T01:00", 2, name="first")
    billed(org.engineer, org.ranking, f"{last_month + timedelta(days=1)}T01:00", 3, name="second")
    sign_in(page, live_server.url, "lead1", PASSWORD)
    page.get_by_role("link", name="Last month").click()

    expect(page.locator("#total")).to_have_text("$15.00")
    chart = page.locator(".chart[data-drawn]").first
    expect(chart.locator(".legendtext")).to_have_text(org.ranking.name)
    bar = chart.locator(".point path").first
    expect(bar).to_have_css("fill", "rgb(53, 86, 212)")
    page.emulate_media(color_scheme="dark")
    expect(bar).to_have_css("fill", "rgb(117, 144, 247)")

    bar.hover(force=True)
    expect(chart.locator(".hovertext")).to_contain_text("$6.00")
    bar.click(force=True)
    expect(page.locator("h1")).to_have_text("Cost records")
    expect(page.locator("tbody tr")).to_contain_text(["first"])
    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").click()
    assert column_sum(rows_of(Path(download.value.path()).read_bytes()), "total_usd") == 6

    page.get_by_role("button", name="Other layouts").press("Enter")
    page.keyboard.press("Tab")
    with page.expect_download() as download:
        page.keyboard.press("Enter")
    assert download.value.suggested_filename.startswith("costs_statement_")


@pytest.mark.parametrize("width", [1300, 390])
def test_no_amount_is_scrolled_out_of_sight(page, live_server, last_month, width):
    org = make_organisation()
    machines = {"provider": "aws", "instance_type": "p4d.24xlarge", "zone": "eu-west-1a", "gpus": 8}
    start = f"{last_month}T01:00"
    job = billed(org.engineer, org.ranking, start, 400, "98.32", estimated=True, spot=True, **machines)
    make_budget(250_000, team=org.search, action="stop")
    sign_in(page, live_server.url, "fin1", PASSWORD)
    page.set_viewport_size({"width": width, "height": 900})
    for path in (
        job.get_absolute_url(),
        f"/costs/records/?from={last_month}",
        f"/costs/finance/?month={last_month:%Y-%m}",
        "/costs/budgets/",
    ):
        page.goto(live_server.url + path)
        table = page.locator(".table:has(td.num)").first
        expect(table.locator(".wide").first).to_be_visible(visible=width > 600)
        assert table.evaluate("table => table.scrollWidth - table.clientWidth") == 0, path
    page.goto("about:blank")


def test_finance_settles_a_month_and_closes_it(page, live_server, last_month):
    org = make_organisation()
    billed(org.engineer, org.ranking, f"{last_month}T01:00", 10, rate=None, provider="aws")
    sign_in(page, live_server.url, "fin1", PASSWORD)
    page.get_by_role("link", name=f"{last_month:%B %Y}").click()

    page.get_by_role("link", name="Set a rate").click()
    page.get_by_label("Dollars per GPU-hour").fill("2.5")
    page.get_by_label("Reason").fill("From the invoice")
    page.get_by_role("button", name="Post the correction").click()
    expect(page.locator("#total")).to_have_text("$25.00")

    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Close the month").click()
    expect(page.locator("h1")).to_contain_text("Closed")


def test_a_lead_groups_by_a_label_and_a_week_and_filters_by_the_label(page, live_server, last_month):
    org = make_organisation()
    billed(org.engineer, org.ranking, f"{last_month}T01:00", 2, labels={"project": "atlas"})
    billed(org.engineer, org.ranking, f"{last_month + timedelta(days=7)}T01:00", 3)
    sign_in(page, live_server.url, "lead1", PASSWORD)
    page.get_by_role("link", name="Last month").click()

    page.get_by_label("Group by").select_option("label:project")
    expect(page.locator("#table tbody tr")).to_contain_text(["(none)", "atlas"])
    page.get_by_label("Then by").select_option("week")
    expect(page.locator("#table tbody tr")).to_contain_text(["atlas", "(none)"])

    page.locator("#label").fill("project=atlas")
    page.locator("#label").press("Enter")
    expect(page.locator("#total")).to_have_text("$6.00")
    expect(page.locator("#table th").nth(1)).to_have_text("Week")


def test_an_admin_commits_a_cluster_from_its_form_and_sees_its_use(page, live_server, last_month):
    org = make_organisation()
    org.local.gpu_types.update(count=1)
    billed(org.engineer, org.ranking, f"{last_month}T01:00", 12)
    sign_in(page, live_server.url, "admin1", PASSWORD)
    page.goto(live_server.url + reverse("catalog:cluster", args=[org.local.pk]))
    page.get_by_role("link", name="Add a term").click()
    page.get_by_label("Dollars a month").fill("600")
    page.get_by_label("First day").fill(str(last_month))
    page.get_by_role("button", name="Save").click()
    page.get_by_label("Month", exact=True).select_option(f"{last_month:%Y-%m}")

    expect(page.locator("#unused")).to_have_text("$564.00")
    expect(page.locator("#used-rate")).to_have_text("$50.00")
    legend = page.locator(".chart[data-drawn] .legendtext")
    expect(legend).to_have_text(["Held, not measured", "Unheld", "Cost of a used GPU-hour"])
