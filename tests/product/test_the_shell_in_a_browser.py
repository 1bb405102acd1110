"""What static/js/shell.js and the middleware do for every page."""

from datetime import timedelta

import pytest
from django.utils import timezone
from playwright.sync_api import expect

from costs import ledger
from jobs.models import Job
from tests.support.browser import sign_in
from tests.support.organisation import PASSWORD, make_attempt, make_job

pytestmark = [pytest.mark.browser, pytest.mark.django_db(transaction=True)]


@pytest.fixture
def url(page, live_server, org):
    make_job(org.engineer, org.ranking)
    sign_in(page, live_server.url, "admin1", PASSWORD)
    yield live_server.url
    page.goto("about:blank")


def test_back_shows_the_whole_page_after_it_has_refreshed_itself(page, url):
    with page.expect_response(lambda response: "hx-request" in response.request.headers) as refresh:
        page.goto(f"{url}/jobs/")
    refresh.value.finished()
    page.get_by_role("link", name="Teams").click()
    page.go_back()
    assert page.get_by_role("heading", name="Jobs").count() == 1


def test_a_filter_keeps_the_keyboards_focus(page, url):
    page.goto(f"{url}/users/")
    page.get_by_label("Role").press("ArrowDown")
    page.wait_for_url(lambda address: "role=engineer" in address)
    expect(page.get_by_label("Role")).to_be_focused()


def test_a_refused_form_opens_on_its_mistake(page, url):
    page.goto(f"{url}/providers/clusters/new/")
    page.get_by_label("Name", exact=True).fill("kube")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_label("Infra")).to_be_focused()


def test_copy_puts_a_new_token_on_the_clipboard(page, url):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.goto(f"{url}/accounts/tokens/")
    page.get_by_label("Name").fill("laptop")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Copy").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == page.inner_text("#token")


def test_a_double_click_posts_once(page, url):
    page.goto(f"{url}/accounts/tokens/")
    page.get_by_label("Name").fill("laptop")
    stopped = page.evaluate("""() => {
      const stopped = [];
      addEventListener("submit", (event) => stopped.push(event.defaultPrevented));
      const button = document.querySelector("main button");
      button.click();
      button.click();
      return stopped;
    }""")
    assert stopped == [False, True]
    expect(page.locator("#token")).to_be_visible()


def test_a_link_leads_into_a_panel_that_loads_later(page, url):
    job = Job.objects.get()
    make_attempt(job, timezone.now() - timedelta(hours=2), 1)
    ledger.post([job.pk])
    page.set_viewport_size({"width": 1360, "height": 300})
    page.goto(f"{url}/jobs/{job.pk}/#cost")
    expect(page.locator("#cost")).to_be_in_viewport()
