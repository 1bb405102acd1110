import re
from datetime import timedelta
from io import StringIO

import pytest
import time_machine
from django.core.management import CommandError, call_command
from django.db import connection
from django.test import Client
from django.utils import timezone

from gpuplatform.accounts.models import ApiToken, AuditEvent
from gpuplatform.accounts.tokens import issue_token


def call(token):
    return Client().get("/api/v1/jobs/", headers={"Authorization": f"Bearer {token}"})


def test_the_command_prints_only_a_token_which_is_stored_as_a_hash(org):
    call_command("token", "eng1", stdout=(out := StringIO()))
    assert re.fullmatch(r"gpu_\w{64}\n", out.getvalue())
    token = out.getvalue().strip()
    assert call(token).status_code == 200
    assert ApiToken.objects.get().last_used_at is not None
    with connection.cursor() as cursor:
        cursor.execute("SELECT * FROM knox_authtoken, accounts_apitoken, accounts_auditevent")
        stored = str(cursor.fetchall())
    assert "command line" in stored
    assert token[20:] not in stored


@pytest.mark.parametrize("arguments", [["nobody"], ["eng1", "--days=0"], ["eng1", "--days=99999999999"]])
def test_the_command_refuses_what_it_cannot_issue(org, arguments):
    with pytest.raises(CommandError):
        call_command("token", *arguments)
    assert not ApiToken.objects.exists()


def test_a_token_expires(org):
    token = issue_token(org.engineer, "ci", days=7)
    for days, status in ((6, 200), (8, 401)):
        with time_machine.travel(timezone.now() + timedelta(days=days)):
            assert call(token).status_code == status


@pytest.mark.parametrize("token", ["", "gpu_wrong", "a b", "\xff\xfe", "a\0b"])
def test_a_bad_token_is_refused_in_the_shape_of_the_api(org, token):
    reply = call(token)
    assert (reply.status_code, reply.json()["errors"][0]["code"]) == (401, "authentication_failed")


def test_the_page_shows_a_token_once_and_a_reload_makes_no_second(org, visit):
    client, form = visit(org.engineer), {"name": "laptop", "days": 30}
    token = client.post("/accounts/tokens/", form).context["text"]
    assert call(token).status_code == 200
    assert token not in client.get("/accounts/tokens/").text
    assert "You have a token of that name" in client.post("/accounts/tokens/", form).text
    assert ApiToken.objects.count() == 1


@pytest.mark.parametrize(("who", "revoked"), [("engineer", True), ("admin", True), ("lead", False)])
def test_its_owner_or_an_admin_revokes_it(org, visit, who, revoked):
    token = issue_token(org.engineer, "ci")
    visit(getattr(org, who)).post(f"/accounts/tokens/{ApiToken.objects.get().token_key}/revoke/")
    assert call(token).status_code == (401 if revoked else 200)
    assert AuditEvent.objects.filter(action="token.revoke").exists() == revoked
