import pytest
from playwright.sync_api import expect

from gpuplatform.accounts.tokens import issue_token


@pytest.mark.browser
@pytest.mark.django_db(transaction=True)
def test_the_reference_makes_a_call_under_the_security_policy_and_loads_nothing_from_elsewhere(
    page, live_server, org
):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    reply = page.goto(f"{live_server.url}/api/v1/docs/")
    assert "unsafe" not in reply.headers["content-security-policy"]

    page.get_by_role("button", name="Authorize", exact=True).click()
    page.locator(".auth-container input").fill(issue_token(org.engineer, "reference"))
    page.get_by_role("button", name="Apply credentials").click()
    page.get_by_role("button", name="Close", exact=True).last.click()
    page.get_by_text("List jobs, newest first").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table .response")).to_contain_text('"results": []')
    assert all(url.startswith((live_server.url, "data:", "blob:")) for url in requested)
