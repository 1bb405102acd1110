import pytest
from django.test import Client

from gpuplatform.accounts.models import AuditEvent, User
from tests.support.organisation import PASSWORD


def sign_in(client, login, password=PASSWORD):
    return client.post("/accounts/login/", {"login": login, "password": password})


def test_the_right_password_signs_in_and_signing_out_ends_it(org, client):
    assert client.get("/accounts/login/").status_code == 200
    assert sign_in(client, "ENG1").url == "/"
    assert client.get("/").url == "/jobs/"
    assert client.post("/accounts/logout/").url == "/accounts/login/"
    assert client.get("/").url == "/accounts/login/?next=/"


@pytest.mark.parametrize("login", ["eng1", "nobody", "eng\0", "x" * 5000], ids=len)
def test_a_wrong_sign_in_is_refused_on_the_form(org, client, login):
    assert 'role="alert"' in sign_in(client, login, "wrong").text
    assert "_auth_user_id" not in client.session
    assert [event.target for event in AuditEvent.objects.all()] == (["eng1"] if login == "eng1" else [])


def test_nobody_can_sign_up(db, client):
    form = {"username": "new", "password1": PASSWORD, "password2": PASSWORD}
    assert client.post("/accounts/signup/", form).status_code == 404
    assert not User.objects.exists()


@pytest.mark.parametrize(
    ("who", "page"),
    [
        ("engineer", "/jobs/"),
        ("admin", "/jobs/"),
        ("lead", "/costs/teams/search/"),
        ("finance", "/costs/finance/"),
    ],
)
def test_each_role_starts_on_its_own_page(org, client, who, page):
    client.force_login(getattr(org, who))
    assert client.get("/").url == page


def test_changing_the_password_ends_the_other_sessions(org, client):
    elsewhere = Client()
    sign_in(elsewhere, "eng1")
    sign_in(client, "eng1")
    new = "a longer pass phrase"
    client.post("/accounts/password/", {"oldpassword": PASSWORD, "password1": new, "password2": new})
    assert client.get("/").url == "/jobs/"
    assert elsewhere.get("/").url.startswith("/accounts/login/")
    assert sign_in(elsewhere, "eng1", new).status_code == 302
