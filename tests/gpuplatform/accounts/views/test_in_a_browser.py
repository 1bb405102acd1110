import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from gpuplatform.accounts.access import cost_owners_of
from gpuplatform.accounts.models import User
from tests.support.browser import sign_in
from tests.support.organisation import PASSWORD

pytestmark = [pytest.mark.browser, pytest.mark.django_db(transaction=True)]
MARKUP = "<img src=x onerror=alert(1)>"


def press(page, name):
    page.get_by_role("button", name=name, exact=True).last.click()


def expect_accessible(page):
    page.wait_for_load_state()
    violations = Axe().run(page).response["violations"]
    assert [v["id"] for v in violations if v["impact"] in ("serious", "critical")] == []


def test_an_admin_brings_in_a_lead_who_sets_a_password_and_makes_a_token(page, live_server, org, settings):
    settings.PUBLIC_URL = url = live_server.url
    sign_in(page, url, "admin1", PASSWORD)
    page.goto(f"{url}/organisation/file/")
    page.fill("textarea", "users: [{username: lead9}]\nteams: [{name: speech, leads: [lead9]}]")
    press(page, "Dry run")
    press(page, "Apply")
    expect(page.get_by_role("heading", name="Applied 3 changes")).to_be_visible()
    expect_accessible(page)

    page.get_by_role("link", name="Users", exact=True).click()
    page.get_by_role("link", name="lead9").click()
    press(page, "Make a one-time password link")
    link = page.inner_text("#link")
    expect_accessible(page)

    # The page fixture fails on any console error, so also on a breach of the CSP.
    page.goto(f"{url}/admin/accounts/grouprule/add/")
    page.fill("#id_group", "staff")
    press(page, "Save")
    expect(page.locator("#result_list")).to_contain_text("staff")

    page.context.clear_cookies()
    page.goto(link)
    page.fill("[name=new_password1]", PASSWORD)
    page.fill("[name=new_password2]", PASSWORD)
    expect_accessible(page)
    press(page, "Save and sign in")
    page.wait_for_url(f"{url}/costs/teams/speech/")

    page.goto(f"{url}/teams/speech/")
    page.get_by_label("New cost owner").fill(MARKUP)
    press(page, "Add")
    expect(page.get_by_role("listitem").filter(has_text=MARKUP)).to_be_visible()
    assert cost_owners_of(User.objects.get(username="lead9")).get().name == MARKUP
    expect_accessible(page)

    page.get_by_role("link", name="API tokens").click()
    page.get_by_label("Name").fill("laptop")
    press(page, "Create token")
    headers = {"Authorization": f"Bearer {page.inner_text('#token')}"}
    assert page.request.get(f"{url}/api/v1/jobs/", headers=headers).status == 200
