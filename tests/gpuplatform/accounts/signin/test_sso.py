"""Against a real OpenID Connect provider on loopback."""

import pytest
import requests
from django.test import Client
from oidc_provider_mock import run_server_in_thread

from gpuplatform.accounts.changes.users import set_active
from gpuplatform.accounts.models import AuditEvent, User
from gpuplatform.accounts.orgfile.apply import apply_file
from gpuplatform.accounts.signin.sso import verified_address
from tests.support.stack import Stack, free_port

START = "/accounts/oidc/sso/login/"
RULES = """
sso_groups:
  - {group: searchers, team: search}
  - {group: search-leads, team: search, lead: yes}
  - {group: books, role: finance}
  - {group: ops, role: admin}
"""


@pytest.fixture(scope="module")
def issuer():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
        with run_server_in_thread() as server:
            yield f"http://localhost:{server.server_port}"


def use_provider(settings, url):
    app = {"provider_id": "sso", "name": "SSO", "client_id": "gpu", "secret": "secret"}
    settings.SOCIALACCOUNT_PROVIDERS = {"openid_connect": {"APP": {**app, "settings": {"server_url": url}}}}


@pytest.fixture
def sign_on(org, issuer, settings):
    """Returns the signed-in user, or else the page that says why not."""
    use_provider(settings, issuer)
    apply_file(RULES)

    def through_provider(sub, answer=None, **claims):
        requests.put(f"{issuer}/users/{sub}", json=claims, timeout=60).raise_for_status()
        client = Client()
        back = requests.post(
            client.post(START).url, answer or {"sub": sub}, allow_redirects=False, timeout=60
        )
        page = client.get(back.headers["Location"])
        if page.status_code == 302:
            page = client.get(page.url)
        return User.objects.filter(pk=client.session.get("_auth_user_id")).first() or page.text

    return through_provider


def access(user):
    return user.role, dict(user.memberships.values_list("team__name", "is_lead"))


def test_teams_and_roles_follow_the_groups_at_each_sign_in(sign_on):
    user = sign_on("1", preferred_username="eng9", groups=["searchers", "other"])
    assert (user.username, user.has_usable_password()) == ("eng9", False)
    assert access(user) == ("engineer", {"search": False})
    everything = ["searchers", "search-leads", "books", "ops"]
    assert access(sign_on("1", groups=everything)) == ("admin", {"search": True})
    assert access(sign_on("1", groups="books")) == ("finance", {})
    assert access(sign_on("1", groups=[])) == ("engineer", {})


def test_a_verified_address_claims_a_user_who_keeps_what_an_admin_gave(sign_on, org):
    assert sign_on("2", email="FIN1@example.com", email_verified=True, groups=["ops"]).role == "admin"
    assert access(sign_on("2", groups=[])) == ("finance", {})
    assert (
        sign_on("3", email="eng1@example.com", email_verified=True, groups=["search-leads"]) == org.engineer
    )
    assert access(org.engineer) == ("engineer", {"search": True})
    assert access(sign_on("3", groups=[])) == ("engineer", {"search": False})


def test_a_name_or_an_unverified_address_claims_nobody(sign_on):
    claims = {"preferred_username": "Admin1", "email": "admin1@example.com", "groups": ["searchers"]}
    assert "That username is taken" in sign_on("4", **claims)


@pytest.mark.parametrize("mark", [True, "1"])
def test_entra_ids_mark_claims_an_invited_user_who_is_in_too_many_groups(sign_on, org, mark):
    claims = {"email": "eng1@example.com", "xms_edov": mark, "_claim_names": {"groups": "src1"}}
    assert sign_on("entra", preferred_username="e.one@example.com", **claims) == org.engineer


@pytest.mark.parametrize(
    "claims",
    [
        {"email": "admin1@example.com"},
        {"email": "admin1@example.com", "xms_edov": False},
        {"email": "admin1@example.com", "xms_edov": True, "email_verified": False},
        {"email": "new@example.com", "preferred_username": "ADMIN1@example.com"},
    ],
)
def test_an_unverified_address_gets_neither_the_account_nor_a_twin_of_it(sign_on, claims):
    users = User.objects.count()
    page = sign_on("twin", **{"preferred_username": "new", "groups": ["searchers"], **claims})
    assert "Another account has" in page
    assert "xms_edov" in page
    assert User.objects.count() == users


def test_a_mark_vouches_only_for_the_address_beside_it():
    user_info, id_token = {"email": "admin1@example.com"}, {"email": "me@example.com", "xms_edov": True}
    assert verified_address(user_info, id_token) == "me@example.com"
    assert verified_address(user_info, {"xms_edov": True}) == ""


def test_a_missing_groups_claim_removes_nothing_and_an_admin_still_can(sign_on, org, client):
    sign_on("many", groups=["search-leads", "books"])
    user = sign_on("many", _claim_names={"groups": "src1"})
    assert access(user) == ("finance", {"search": True})
    assert AuditEvent.objects.filter(action="user.keep_access", target="many").count() == 1

    client.force_login(org.admin)
    assert "Remove many?" in client.get("/teams/search/").text
    client.post(f"/teams/search/members/{user.pk}/", {"place": "none"})
    assert access(sign_on("many")) == ("finance", {})


def test_a_newcomer_without_the_claim_is_told_why(sign_on):
    assert "too many for it to list" in sign_on("crowded", hasgroups=True)


def test_someone_in_no_mapped_group_gets_no_account(sign_on):
    assert "None of your groups" in sign_on("5", preferred_username="visitor", groups=["other"])
    assert not User.objects.filter(username="visitor").exists()


def test_a_deactivated_user_stays_out(sign_on):
    set_active(sign_on("6", groups=["searchers"]), False, by=None)
    assert "deactivated" in sign_on("6", groups=["ops"])
    assert User.objects.get(username="6").role == "engineer"


def test_declining_at_the_provider_leads_back_to_the_sign_in_page(sign_on):
    assert "did not finish" in sign_on("7", answer={"action": "deny"})


def test_a_callback_that_nobody_started_signs_nobody_in(sign_on, client):
    assert "did not finish" in client.get(f"{START}callback/?code=x&state=y", follow=True).text


def test_a_provider_that_is_down_is_named(db, settings, client):
    use_provider(settings, f"http://127.0.0.1:{free_port()}")
    assert "not answering" in client.post(START, follow=True).text


@pytest.mark.slow
@pytest.mark.browser
def test_a_browser_signs_on_to_a_stack_that_is_set_up_from_the_environment(issuer, page):
    env = {"OIDC_ISSUER": issuer, "OIDC_CLIENT_ID": "gpu", "OIDC_CLIENT_SECRET": "secret", "OIDC_NAME": "SSO"}
    claims = {"preferred_username": "lead9", "groups": ["search-leads"]}
    requests.put(f"{issuer}/users/8", json=claims, timeout=60).raise_for_status()
    # The provider's own page links a style sheet on the internet.
    page.route(
        "https://**/*", lambda route: route.fulfill(body="", headers={"Access-Control-Allow-Origin": "*"})
    )
    with Stack(env=env) as stack:
        stack.apply(f"teams: [{{name: search}}]{RULES}")
        page.goto(f"{stack.url}/teams/search/")
        page.get_by_role("button", name="Continue with SSO").click()
        page.fill("input[name=sub]", "8")
        page.errors.clear()  # the provider's, not ours
        page.press("input[name=sub]", "Enter")
        page.wait_for_url(f"{stack.url}/teams/search/")
        assert "Lead" in page.locator(".roster li", has_text="lead9").inner_text()
