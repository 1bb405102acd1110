from datetime import timedelta
from io import StringIO
from urllib.parse import urlsplit

import pytest
import time_machine
from django.core.management import call_command
from django.test import Client
from django.utils import timezone

from gpuplatform.accounts.models import AuditEvent, User
from gpuplatform.accounts.orgfile.apply import apply_file
from gpuplatform.accounts.tokens import issue_token
from tests.support.organisation import PASSWORD, make_job

NEW_PASSWORD = {"new_password1": PASSWORD, "new_password2": PASSWORD}


def open_link(client, link):
    return client.get(urlsplit(link.strip()).path, follow=True)


def test_a_user_from_the_file_gets_a_password_through_a_link_that_works_once(org, visit, client):
    apply_file("users: [{username: eng9}]")
    user = User.objects.get(username="eng9")
    link = visit(org.admin).post(f"/users/{user.pk}/password-link/").context["link"]
    form_path = open_link(client, link).request["PATH_INFO"]
    assert "too short" in client.post(form_path, {"new_password1": "abc", "new_password2": "abc"}).text
    client.post(form_path, NEW_PASSWORD)
    assert client.get("/").url == "/jobs/"
    assert Client().post("/accounts/login/", {"login": "eng9", "password": PASSWORD}).url == "/"
    assert "no longer works" in open_link(Client(), link).text


def test_a_link_from_the_command_lasts_three_days(org):
    call_command("password_link", "eng1", stdout=(out := StringIO()))
    for days, text in ((2, "Choose a password</h1>"), (4, "no longer works")):
        with time_machine.travel(timezone.now() + timedelta(days=days)):
            assert text in open_link(Client(), out.getvalue()).text


@pytest.mark.parametrize("through", ["page", "file"])
def test_deactivating_ends_sessions_and_tokens_for_good_and_keeps_the_jobs(org, visit, through):
    def set_active(word):
        if through == "page":
            visit(org.admin).post(f"/users/{org.engineer.pk}/active/", {"active": word})
        else:
            apply_file(f"users: [{{username: eng1, active: {word}}}]")

    job = make_job(org.engineer, org.ranking)
    session, idle_session, bystander = visit(org.engineer), visit(org.engineer), visit(org.teammate)
    headers = {"Authorization": f"Bearer {issue_token(org.engineer, 'ci')}"}
    set_active("no")
    assert session.get("/teams/").status_code == 302
    assert Client().post("/accounts/login/", {"login": "eng1", "password": PASSWORD}).status_code == 403
    assert bystander.get("/teams/").status_code == 200
    set_active("yes")
    assert idle_session.get("/teams/").status_code == 302
    assert Client().get("/api/v1/jobs/", headers=headers).status_code == 401
    job.refresh_from_db()
    assert (job.user, job.team) == (org.engineer, org.search)


def test_an_admin_adds_a_user_and_changes_their_role(org, visit):
    admin = visit(org.admin)
    assert "taken" in admin.post("/users/new/", {"username": "ENG1", "role": "engineer"}).text
    page = admin.post("/users/new/", {"username": "fin2", "role": "engineer"}).url
    admin.post(page, {"email": "fin2@example.com", "role": "finance"})
    (user,) = admin.get("/users/?q=fin2@&role=finance").context["page"]
    assert (user.username, user.has_usable_password()) == ("fin2", False)


def test_an_admin_cannot_demote_or_deactivate_themselves(org, visit):
    admin = visit(org.admin)
    admin.post(f"/users/{org.admin.pk}/", {"role": "engineer"})
    admin.post(f"/users/{org.admin.pk}/active/", {"active": "no"})
    org.admin.refresh_from_db()
    assert (org.admin.role, org.admin.is_active) == ("admin", True)


@pytest.mark.parametrize("who", ["lead", "finance"])
def test_nobody_else_manages_users(org, visit, who):
    client = visit(getattr(org, who))
    for action in ("", "active/", "password-link/"):
        reply = client.post(f"/users/{org.engineer.pk}/{action}", {"role": "admin", "active": "no"})
        assert reply.status_code == 403


def test_a_user_is_put_in_teams_from_their_own_pages(org, visit):
    admin = visit(org.admin)
    page = admin.post("/users/new/", {"username": "eng9", "role": "engineer", "team": org.search.pk}).url
    admin.post(f"{page}teams/", {"team": org.vision.pk, "place": "lead"})
    places = User.objects.get(username="eng9").memberships.values_list("team__name", "is_lead")
    assert dict(places) == {"search": False, "vision": True}


def test_an_address_that_another_user_has_is_refused_but_an_old_clash_blocks_no_other_change(org, visit):
    admin, page = visit(org.admin), f"/users/{org.teammate.pk}/"
    assert "eng1 has this address" in admin.post(page, {"email": "ENG1@example.com", "role": "engineer"}).text
    User.objects.filter(pk=org.teammate.pk).update(email="eng1@example.com")
    admin.post(page, {"email": "eng1@example.com", "role": "finance"})
    assert User.objects.get(pk=org.teammate.pk).role == "finance"


def test_the_audit_log_has_the_role_that_a_user_had(org, visit):
    visit(org.admin).post(f"/users/{org.engineer.pk}/", {"email": org.engineer.email, "role": "admin"})
    assert AuditEvent.objects.get(action="user.change").detail == {"role": "admin", "role_was": "engineer"}
