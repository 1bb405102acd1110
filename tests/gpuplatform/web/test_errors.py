import pytest
from django.db import connection
from django.test import Client


@pytest.mark.parametrize("method", ["get", "post"])
def test_an_unknown_api_path_answers_in_the_shape_of_the_api(db, method):
    reply = getattr(Client(enforce_csrf_checks=True), method)("/api/v1/nothing/")
    (error,) = reply.json()["errors"]
    assert (reply.status_code, error["code"]) == (404, "not_found")
    assert set(error) == {"code", "message", "field", "line"}


@pytest.mark.parametrize("path", ["/nothing/", "/teams/%00/", f"/users/{10**30}/"])
def test_an_unknown_page_keeps_the_navigation(org, client, path):
    client.force_login(org.admin)
    reply = client.get(path)
    assert reply.status_code == 404
    assert "Not found" in reply.text
    assert "Sign out" in reply.text


def test_a_forbidden_page_says_who_may(org, client):
    client.force_login(org.engineer)
    assert "Only admins read the audit log." in client.get("/audit/").text


def test_a_stale_form_says_what_to_do(db):
    reply = Client(enforce_csrf_checks=True).post("/accounts/login/", {"login": "eng1"})
    assert reply.status_code == 403
    assert "reload the page" in reply.text


def test_a_crash_is_explained_without_the_database(settings):
    # Without the `db` fixture every query raises.
    client = Client(raise_request_exception=False)
    client.cookies[settings.SESSION_COOKIE_NAME] = "a" * 32
    page = client.get("/teams/")
    assert page.status_code == 500
    assert "Something went wrong" in page.text
    reply = client.get("/api/v1/jobs/", headers={"Authorization": "Bearer abc"})
    assert (reply.status_code, reply.json()["errors"][0]["code"]) == (500, "server_error")


@pytest.mark.django_db(transaction=True)
def test_a_database_that_is_away_is_no_crash(monkeypatch, tmp_path):
    connection.close()
    monkeypatch.setitem(connection.settings_dict, "HOST", str(tmp_path))
    reply = Client(raise_request_exception=False).get(
        "/api/v1/jobs/", headers={"Authorization": "Bearer abc"}
    )
    monkeypatch.undo()
    assert (reply.status_code, reply["Retry-After"]) == (503, "5")
    assert reply.json()["errors"][0]["code"] == "unavailable"
