import pytest
from playwright.sync_api import expect

from costs.budgets.enforcement.check import check_all
from costs.budgets.models import Budget
from gpuplatform.accounts.changes.tier import change_tier
from tests.costs.budgets.support import make_budget, spend
from tests.support.browser import sign_in
from tests.support.organisation import PASSWORD
from tests.support.receivers import deliver

pytestmark = pytest.mark.browser


def test_a_lead_sets_a_budget_from_the_team_page_and_is_alerted(live_server, org, page, clock):
    spend(org.engineer, org.ranking, 510)
    sign_in(page, live_server.url, "lead1", PASSWORD)
    page.goto(f"{live_server.url}/costs/teams/search/")
    page.get_by_role("link", name="Set a budget").click()
    page.get_by_label("Amount in dollars").fill("-5")
    page.get_by_label("Alert at").fill("0, 90")
    page.get_by_role("button", name="Save budget").click()
    expect(page.locator("#id_usd_error")).to_contain_text("above 0")
    expect(page.locator("#id_thresholds_error")).to_contain_text("from 1 to 1000, not '0'")

    page.get_by_label("Amount in dollars").fill("$1000")
    page.get_by_label("Alert at").fill("50%, 90%")
    page.get_by_label("Once it is used").select_option("block")
    page.get_by_role("button", name="Save budget").click()
    expect(page.locator("#used")).to_have_text("$510.00")
    assert list(Budget.objects.values_list("team__name", "usd", "thresholds", "action")) == [
        ("search", 1000, [50, 90], "block")
    ]

    check_all()
    page.goto(f"{live_server.url}/costs/teams/search/")
    expect(page.locator("#budgets")).to_contain_text("$510.00 of $1,000.00 is used")
    page.get_by_role("link", name="Inbox 1").click()
    page.get_by_role("button", name="has reached 50%").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("Monthly budget of team search")
    expect(page.get_by_role("link", name="Inbox", exact=True)).to_be_visible()


def test_an_engineer_cannot_and_neither_can_another_teams_lead(live_server, org, page):
    budget_url = live_server.url + make_budget(team=org.search, period="week").get_absolute_url()
    new_url = f"{live_server.url}/costs/budgets/new/"
    sign_in(page, live_server.url, "eng1", PASSWORD)
    page.goto(budget_url)
    expect(page.locator("main")).to_contain_text("$1,000.00 a week")
    expect(page.locator("main form")).to_have_count(0)
    assert page.goto(new_url).status == 403

    sign_in(page, live_server.url, "lead2", PASSWORD)
    assert page.goto(budget_url).status == 404
    page.goto(new_url)
    assert page.locator("#id_owner option").all_inner_texts() == ["vision", "vision/detection", "eng3"]
    page.locator("#id_owner option").first.evaluate("option => option.value = 'team:search'")
    page.get_by_label("Amount in dollars").fill("1")
    page.get_by_role("button", name="Save budget").click()
    expect(page.locator("#id_owner_error")).to_be_visible()
    assert Budget.objects.count() == 1
    page.errors[:] = [error for error in page.errors if "403" not in error and "404" not in error]


def test_an_admin_adds_a_webhook_tests_it_and_resends(live_server, org, page, receiver):
    change_tier("scale", None)
    receiver.answers = [500]
    sign_in(page, live_server.url, "admin1", PASSWORD)
    page.get_by_role("link", name="Webhooks and Slack").click()
    page.get_by_role("link", name="Add a webhook").click()
    page.get_by_label("Address").fill("hooks example")
    page.get_by_role("button", name="Add").click()
    expect(page.locator("#id_url_error")).to_contain_text("Write a whole address")
    page.get_by_label("Address").fill(receiver.url)
    page.get_by_role("button", name="Add").click()
    secret = page.inner_text("#secret")
    page.get_by_role("link", name="Continue").click()

    for button, outcome in [("Send a test", "Next try"), ("Resend", "Delivered")]:
        with page.expect_navigation():
            page.get_by_role("button", name=button).click()
        deliver()
        expect(page.locator("#log")).to_contain_text(outcome)
    assert [request.verified(secret)["type"] for request in receiver.requests] == ["webhook.test"] * 2
