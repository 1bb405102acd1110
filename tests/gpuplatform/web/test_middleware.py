import pytest

from gpuplatform.accounts.models import Team
from tests.support.organisation import PASSWORD


@pytest.mark.parametrize(
    ("referrer", "page"),
    [("http://testserver/teams/vision/?a=1", "/teams/vision/?a=1"), ("http://example.com/x", "/"), ("", "/")],
)
def test_a_button_pressed_after_the_session_ended_leads_back_to_its_page(org, client, referrer, page):
    sign_in = client.post("/teams/vision/delete/", headers={"Referer": referrer}).url
    assert "nothing was changed" in client.get(sign_in).text
    assert client.post(sign_in, {"login": "admin1", "password": PASSWORD}).url == page
    assert Team.objects.filter(name="vision").exists()


def test_a_buttons_address_opens_as_a_page_with_the_navigation(org, client):
    client.force_login(org.admin)
    reply = client.get("/teams/vision/delete/")
    assert (reply.status_code, reply["Allow"]) == (405, "POST")
    assert "use the button" in reply.text
    assert "Sign out" in reply.text
