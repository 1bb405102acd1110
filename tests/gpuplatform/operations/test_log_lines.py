import io
import json
import logging

import pytest

from gpuplatform.accounts.changes.users import password_link
from gpuplatform.accounts.tokens import issue_token
from gpuplatform.operations.logs import JsonLines, TextLines


@pytest.fixture(params=[TextLines, JsonLines])
def written(request, caplog):
    caplog.set_level(logging.INFO)
    handler = logging.StreamHandler(io.StringIO())
    handler.setFormatter(request.param())
    logging.root.addHandler(handler)
    yield handler.stream.getvalue
    logging.root.removeHandler(handler)


@pytest.mark.parametrize(
    "text",
    [
        "Cannot connect to redis://:s3cret-s3cret-s3cret@cache:6379/0",
        "https://user:p@s3cret-s3cret-s3cret@cache/x",
        "GET /accounts/oidc/sso/login/callback/?state=1&code=s3cret-s3cret-s3cret failed",
        "{'Authorization': 'Bearer s3cret-s3cret-s3cret'}",
        'the key is our own "s3cret"',
    ],
)
def test_a_credential_is_hidden_in_message_and_traceback(written, settings, text):
    settings.OWN_SECRETS = ['our own "s3cret"', "", "the"]
    logging.getLogger("library").error(
        "the trouble: %s", text, exc_info=ValueError(text), extra={"data": text}
    )
    assert "s3cret" not in written()
    assert written().count("[hidden]") >= 2
    assert "the trouble" in written()


def test_requests_are_logged_without_links_tokens_or_queries(written, org, client):
    link, token = password_link(org.lead, None), issue_token(org.engineer, "test")
    assert client.get(link).status_code == 302
    assert client.get(f"{link}/mistyped?q=private").status_code == 404
    assert client.get("/api/v1/jobs/", headers={"Authorization": f"Bearer {token}"}).status_code == 200
    client.force_login(org.finance)
    client.get("/a%0Aforged line")
    client.get("/jobs/")
    for secret in (link.split("/")[-2], token, "private", "\nforged"):
        assert secret not in written()
    assert "GET /accounts/password/[hidden]/ 302" in written()
    assert all(f"ms {user}" in written() for user in ("eng1", "fin1"))


@pytest.mark.parametrize("written", [JsonLines], indirect=True)
def test_a_json_line_has_fields_and_holds_its_traceback(written, client):
    client.get("/api/v1/jobs/")
    logging.getLogger("library").error("two\nlines", exc_info=ValueError("why"))
    request, *_, error = map(json.loads, written().splitlines())
    assert (request["method"], request["path"], request["status"]) == ("GET", "/api/v1/jobs/", 401)
    assert set(error) == {"time", "level", "logger", "process", "message", "traceback"}
    assert (error["level"], error["message"], error["traceback"]) == (
        "ERROR",
        "two\nlines",
        "ValueError: why",
    )
    assert error["time"].endswith("+00:00")
