import pytest
from playwright.sync_api import expect

from tests.support.browser import sign_in
from tests.support.organisation import PASSWORD, make_job, make_organisation

pytestmark = pytest.mark.browser


def test_stop_asks_for_a_reason_and_can_be_called_off(page, live_server, transactional_db):
    org = make_organisation()
    job = make_job(org.engineer, org.ranking)
    sign_in(page, live_server.url, "lead1", PASSWORD)
    page.goto(live_server.url + job.get_absolute_url())
    page.once("dialog", lambda dialog: dialog.dismiss())
    page.click("#stop")
    page.once("dialog", lambda dialog: dialog.accept("<b>Wrong</b> dataset"))
    page.click("#stop")
    expect(page.locator("#job-sentence")).to_contain_text(
        "Stopped by lead1, who wrote: “<b>Wrong</b> dataset”"
    )
    page.goto("about:blank")
