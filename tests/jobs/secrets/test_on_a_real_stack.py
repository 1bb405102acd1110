import base64
import hashlib
import subprocess

import pytest
from playwright.sync_api import expect

from gpuplatform.runtime.home import Home
from gpuplatform.runtime.programs import postgres_directory
from tests.support.browser import sign_in
from tests.support.fake_backend import spec_text
from tests.support.stack import wait_until
from tests.support.submit_page import type_spec

TEAMS = """
users: [{username: keeper}, {username: outsider}]
teams:
  - {name: keepers, cost_owners: [keepers/general], leads: [keeper]}
  - {name: outsiders, cost_owners: [outsiders/general], members: [outsider]}
"""
PASSWORD = "a password for the browser"
# No pattern would take these for secrets.
TOKEN, KEY_LINES = "marmalade/on+toast", ("quince preserve", "damson cheese")
KEY = "".join(f"{line}\n" for line in KEY_LINES)
RUN = """
echo "token $HF_TOKEN"
echo "$DEPLOY_KEY"
printf %s "$HF_TOKEN$DEPLOY_KEY" | sha256sum
""".strip()
NAMES = "envs:\n  HF_TOKEN: # Fill in your own.\nsecrets:\n  DEPLOY_KEY: null\n"


def spec_for(team):
    return spec_text(RUN, f"{team}/general", "uses-secrets", "{}", NAMES)


def plain_dump(stack):
    command = [postgres_directory(None) / "pg_dump", stack.settings["DATABASE_URL"]]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@pytest.mark.slow
@pytest.mark.browser
def test_a_job_uses_its_teams_secrets_and_no_value_shows_anywhere(local_stack, page):
    local_stack.apply(TEAMS)
    local_stack.set_password("keeper", PASSWORD)
    keeper, outsider = local_stack.api("keeper"), local_stack.api("outsider")
    added = keeper.post("/api/v1/secrets/", json={"name": "DEPLOY_KEY", "value": KEY, "team": "keepers"})

    sign_in(page, local_stack.url, "keeper", PASSWORD)
    page.goto(f"{local_stack.url}/jobs/new/")
    type_spec(page, spec_for("keepers"))
    with page.context.expect_page() as opened:
        page.get_by_role("link", name="Store HF_TOKEN").click()
    form = opened.value
    form.get_by_label("Value").fill(f"{TOKEN}\n")
    form.get_by_label("For", exact=True).select_option(label="Team keepers")
    form.get_by_role("button", name="Store").click()
    expect(form.get_by_text("Stored HF_TOKEN of team keepers.")).to_be_visible()
    seen = {"the list": form.content(), "the reply to adding": added.text}
    form.close()
    page.evaluate("dispatchEvent(new Event('focus'))")  # Without a window, no tab ever loses the focus.
    expect(page.locator("#decisions")).to_contain_text("HF_TOKEN takes the stored secret of team keepers.")
    page.get_by_role("button", name="Submit").click()
    page.wait_for_url(lambda url: "/jobs/new/" not in url)
    job = page.url.removeprefix(local_stack.url)

    wait_until(lambda: keeper.get(f"/api/v1{job}logs/").headers["Log-Complete"] == "true", "the whole log")
    digest = hashlib.sha256(f"{TOKEN}{KEY}".encode()).hexdigest()
    log = keeper.get(f"/api/v1{job}logs/").text
    assert f"{digest}  -" in log
    assert "token <hidden>" in log

    refused = outsider.post("/api/v1/jobs/", json={"spec": spec_for("outsiders")})
    (error,) = refused.json()["errors"]
    assert (refused.status_code, error["code"]) == (400, "secret_missing")
    assert error["message"].startswith(
        "No value for HF_TOKEN, DEPLOY_KEY: neither outsider nor team outsiders"
    )

    def read(path):
        reply = keeper.get(path) if path.startswith("/api/") else page.request.get(local_stack.url + path)
        assert reply.ok, path
        seen[path] = reply.text if path.startswith("/api/") else reply.text()

    secret, job_id = f"/secrets/{added.json()['id']}/", job.split("/")[2]
    for path in (job, "/jobs/", "/secrets/", secret):
        read(path)
        read(f"/api/v1{path}")
    read(f"/jobs/new/?from={job_id}")
    seen["the preview"] = keeper.post("/api/v1/jobs/preview/", json={"spec": spec_for("keepers")}).text
    assert "HF_TOKEN takes the stored secret of team keepers." in seen["the preview"]
    seen |= {file: file.read_text() for file in Home(local_stack.home).logs.glob("*.log")}
    seen |= {"the log": log, "the refusal": refused.text, "the dump": plain_dump(local_stack)}
    # The dump is readable text, and holds the audit log and the job's log.
    assert "secret.use\tHF_TOKEN of team keepers" in seen["the dump"]
    assert digest in seen["the dump"]
    values = [TOKEN, *KEY_LINES]
    forms = [*values, *(base64.b64encode(value.encode()[:12]).decode() for value in values)]
    assert [(place, form) for place, text in seen.items() for form in forms if form in text] == []
