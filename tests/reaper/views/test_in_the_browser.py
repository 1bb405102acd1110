import pytest
import time_machine
from playwright.sync_api import expect

from reaper.team_rules import TeamRules
from tests.support.browser import sign_in
from tests.support.gpus import at, gpu_job, is_stopped, sweep_at, watch_of
from tests.support.organisation import PASSWORD, make_organisation

pytestmark = pytest.mark.browser


def test_an_owner_snoozes_one_job_and_stops_another_and_another_teams_engineer_cannot(
    page, live_server, transactional_db
):
    org = make_organisation()
    waiting, forgotten = gpu_job(org, 0, name="waiting"), gpu_job(org, 2, 2, name="forgotten")
    sweep_at(90)
    with time_machine.travel(at(91)):
        sign_in(page, live_server.url, "eng3", PASSWORD)
        page.goto(f"{live_server.url}/reaper/")
        expect(page.get_by_text("No GPU job is running")).to_be_visible()
        form = {"csrfmiddlewaretoken": page.input_value("#act [type=hidden]"), "hours": 1, "reason": "x"}
        for path in (f"{waiting.pk}/snooze/", f"{forgotten.pk}/stop/"):
            assert page.request.post(f"{live_server.url}/reaper/jobs/{path}", form=form).status == 404
        assert (watch_of(waiting).snoozed_until, is_stopped(forgotten)) == (None, False)

        sign_in(page, live_server.url, "eng1", PASSWORD)
        page.get_by_role("link", name="Idle GPUs").first.click()
        row = page.locator(f"#watch-{waiting.pk}")
        countdown = row.locator(".countdown")
        expect(countdown).to_contain_text("Stops in")
        expect(countdown).not_to_have_text(countdown.inner_text())
        row.get_by_role("link", name="Snooze").click()
        page.get_by_label("Reason").fill("<b>waiting for data</b>")
        page.get_by_role("button", name="Snooze").click()
        expect(row).to_contain_text("<b>waiting for data</b>")

        page.once("dialog", lambda dialog: dialog.accept())
        page.locator(f"#watch-{forgotten.pk}").get_by_role("button", name="Stop now").click()
        expect(page.get_by_text("forgotten is being stopped.")).to_be_visible()
        page.get_by_role("link", name="History").click()
        expect(page.locator("tbody tr")).to_contain_text(["$6.00"])
        page.get_by_role("link", name="forgotten").click()
        expect(page.locator("#utilisation")).to_contain_text("Stopped as idle by eng1")
        expect(page.locator("#utilisation .chart[data-drawn] .legend")).to_contain_text("GPU 1")
        page.goto("about:blank")

    sweep_at(110)
    assert (is_stopped(waiting), is_stopped(forgotten)) == (False, True)


def test_an_admin_tries_a_teams_rule_and_saves_only_what_was_tried(page, live_server, transactional_db):
    org = make_organisation()
    sign_in(page, live_server.url, "admin1", PASSWORD)
    page.goto(f"{live_server.url}/reaper/rule/?team=search")
    page.get_by_label("Threshold").fill("40")
    page.keyboard.press("Enter")
    expect(page.locator("#trial")).to_contain_text("for staying under 40%")
    page.get_by_label("Threshold").fill("35")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    assert ("threshold=35" in page.url, "csrf" in page.url) == (True, False)

    page.get_by_label("Threshold").fill("30")
    page.get_by_role("button", name="Save this rule").click()
    expect(page.locator("#trial")).to_contain_text("for staying under 30%")
    assert TeamRules.saved().overrides == {}
    page.get_by_role("button", name="Save this rule").click()
    expect(page.get_by_text("The rule of search is saved.")).to_be_visible()
    assert TeamRules.saved().overrides == {org.search.pk: {"threshold": 30}}
