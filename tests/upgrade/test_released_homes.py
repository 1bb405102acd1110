"""Each released format fills a home with its own code. Today's code must then open that home, and its backup.

To add a format, add its commit to RELEASES.
"""

import re
import shutil
import subprocess
import sys
import tarfile
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pytest
import requests

from tests.support.needs import ROOT, program, unavailable
from tests.support.stack import ApiSession, Stack, wait_until

pytestmark = pytest.mark.slow

RELEASES = ["86b86e9"]
KEPT_LAYOUTS = ("daily", "statement", "focus", "summary")
SECRET = "hf_a1B2c3D4e5F6g7H8i9J0"
ORGANISATION = """
webhooks: [{url: "https://hooks.example.com/gpu", team: search, active: false}]
budgets: [{user: eng2, usd: "500", period: week, action: alert}]
"""
# The first format accepted the tabs.
SPEC = f"""\
name: stored
labels:
\tshowback_cost_owner_ref: search/ranking
secrets:
\tHF_TOKEN: {SECRET}
cloud: local
resources: {{accelerators: "H100:1"}}
workdir: .
run: cat notes.txt; echo "token $HF_TOKEN"
"""
IMPORT = """\
job_id,user,cost_owner,provider,accelerator,gpus,start,end,usd_per_hour
past-1,eng1,search/ranking,aws,H100,8,{day}T09:00:00Z,{day}T11:30:00Z,42
"""
# Rows that the running platform replaces or expires by itself.
TRANSIENT_TABLES = re.compile(
    r"reaper_(watch|sample|reading)|kueue_workload|django_(migrations|content)|auth_perm"
)


@dataclass
class Release:
    """A stopped stack whose home the released code filled, and what that code showed of it."""

    stack: Stack
    backup: Path
    token: str
    browser: requests.Session
    job_id: int
    answers: dict
    row_counts: dict


def check_out(commit, directory):
    archive = directory / "release.tar"
    git = subprocess.run([program("git"), "archive", "--output", archive, commit], cwd=ROOT)
    if git.returncode:
        unavailable(f"needs commit {commit} in the checkout's history")
    with tarfile.open(archive) as files:
        files.extractall(directory / "source", filter="data")
    return directory / "source"


def last_month():
    last_day = datetime.now(UTC).date().replace(day=1) - timedelta(days=1)
    return date(last_day.year, last_day.month, 1), last_day


def read_answers(api, job_id):
    """What users can read that must not change. Live jobs go on costing, so this month is left out."""
    _, last_day = last_month()
    past = f"from={last_day - timedelta(days=150)}&to={last_day}"
    paths = [
        f"/api/v1/jobs/{job_id}/",
        f"/api/v1/jobs/{job_id}/logs/",
        "/api/v1/webhooks/",
        f"/api/v1/costs/summary/?group_by=cost_owner&{past}",
        *(f"/api/v1/costs/export/?layout={layout}&{past}" for layout in KEPT_LAYOUTS),
    ]
    answers = {}
    for path in paths:
        response = api.get(path)
        assert response.status_code == 200, f"{path}: {response.text}"
        answers[path] = response.json() if "json" in response.headers["Content-Type"] else response.text
    budgets = api.get("/api/v1/budgets/").json()["results"]
    answers["budgets"] = [[budget[key] for key in ("id", "usd", "period", "action")] for budget in budgets]
    return answers


def count_rows(stack):
    tables = [name for (name,) in stack.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")]
    kept = [name for name in tables if not TRANSIENT_TABLES.match(name)]
    return {name: stack.sql(f'SELECT count(*) FROM "{name}"')[0][0] for name in kept}


def post_form(browser, url, **fields):
    return browser.post(url, {"csrfmiddlewaretoken": browser.cookies["csrftoken"], **fields})


def sign_in(stack, password):
    browser = requests.Session()
    browser.trust_env = False
    browser.headers["Connection"] = "close"
    browser.get(f"{stack.url}/accounts/login/")
    post_form(browser, f"{stack.url}/accounts/login/", login="admin", password=password)
    assert "sessionid" in browser.cookies
    return browser


def wait_for_success(stack, api, job_id):
    def is_finished():
        return api.get(f"/api/v1/jobs/{job_id}/logs/").headers["Log-Complete"] == "true"

    wait_until(is_finished, "the job to end")
    assert api.get(f"/api/v1/jobs/{job_id}/").json()["state"] == "succeeded"
    unposted = "SELECT 1 FROM jobs_attempt WHERE job_id = %s AND needs_posting"
    wait_until(lambda: not stack.sql(unposted, [job_id]), "the job to be billed")


def fill(stack):
    """The sample gives most tables rows. To it come a real job, an import, a closed month and a webhook."""
    stack.apply(ORGANISATION)
    token, browser = stack.token("admin"), sign_in(stack, stack.password)
    api = ApiSession(stack.url, token)
    job = api.post("/api/v1/jobs/", files={"spec": SPEC, "notes.txt": "attached\n"})
    assert job.status_code == 201, job.text

    month, _ = last_month()
    (stack.directory / "past.csv").write_text(IMPORT.format(day=month))
    stack.manage("import_jobs", "past.csv")
    assert (
        "is closed at" in post_form(browser, f"{stack.url}/costs/finance/close/", month=f"{month:%Y-%m}").text
    )

    job_id = job.json()["id"]
    wait_for_success(stack, api, job_id)
    answers, row_counts = read_answers(api, job_id), count_rows(stack)
    stack.manage("backup", "released.dump")
    return Release(stack, stack.directory / "released.dump", token, browser, job_id, answers, row_counts)


@pytest.fixture(scope="module", params=RELEASES)
def release(request, tmp_path_factory):
    source = check_out(request.param, tmp_path_factory.mktemp("release"))
    stack = Stack(args=["--demo"])
    todays = stack.command, stack.env
    # Its child processes too must import the released code, and not the installed package.
    stack.command = [sys.executable, str(source / "manage.py")]
    stack.env = stack.env | {"PYTHONPATH": str(source)}
    with stack:
        filled = fill(stack)
        stack.stop()
        stack.command, stack.env = todays
        stack.args = []
        yield filled


def known_part(new, old):
    """`new` without the fields that were added since `old`."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: known_part(new[key], old[key]) for key in old if key in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [known_part(*pair) for pair in zip(new, old, strict=True)]
    return new


def assert_whole(stack, release):
    api = ApiSession(stack.url, release.token)
    assert known_part(read_answers(api, release.job_id), release.answers) == release.answers
    counts = count_rows(stack)
    assert [name for name, count in release.row_counts.items() if counts.get(name, 0) < count] == []

    browser = sign_in(stack, release.stack.password)
    for page in ("/jobs/", "/costs/", "/costs/finance/", "/costs/budgets/", "/reaper/", "/queues/"):
        assert browser.get(stack.url + page).status_code == 200, page
    page = browser.get(f"{stack.url}/jobs/{release.job_id}/").text
    assert "cat notes.txt" in page
    assert SECRET not in page

    # Running it again needs the encrypted spec and the attached file.
    again = post_form(browser, f"{stack.url}/jobs/{release.job_id}/run-again/")
    job_id = int(again.url.rstrip("/").rpartition("/")[2])
    assert job_id != release.job_id, again.text
    wait_for_success(stack, api, job_id)
    log = api.get(f"/api/v1/jobs/{job_id}/logs/").text
    assert log == "(stored) attached\n(stored) token <hidden>\n"

    # Its import is recognised, and can be undone although its month is closed.
    path = release.stack.directory / "past.csv"
    assert "Imported 0 jobs" in stack.manage("import_jobs", path).stdout
    [listed] = api.get("/api/v1/costs/imports/").json()["results"]
    assert (listed["file"], listed["jobs"], listed["total_usd"]) == ("past.csv", 1, "105.00")
    stack.manage("undo_import", listed["id"])
    assert stack.sql("SELECT usd FROM costs_entry WHERE reverses_day IS NOT NULL") == [(-105,)]
    assert known_part(read_answers(api, release.job_id), release.answers) == release.answers


def test_a_released_home_opens_whole(release):
    stack = release.stack.start()
    assert not release.browser.get(f"{stack.url}/jobs/").history, "a session survives the upgrade"
    assert_whole(stack, release)
    stack.stop()


@pytest.mark.thorough
def test_a_released_backup_restores_whole(release):
    stack = Stack(port=release.stack.port)
    stack.manage("restore", release.backup)
    shutil.copy(release.stack.home / "keys.json", stack.home)
    with stack:
        assert_whole(stack, release)
