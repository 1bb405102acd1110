"""The life of one deployment, in order: each test goes on from the one before."""

import json
import re
import threading
import tomllib
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

import pytest

from tests.support.deployment import DOCKERFILE, HOST, SERVICES, Deployment, example_env, new_encryption_key
from tests.support.needs import ROOT
from tests.support.scripted_skypilot import ScriptedSkyPilot
from tests.support.stack import Stack, wait_until

pytestmark = pytest.mark.slow

WEBS, WORKERS = ["web-1", "web-2"], ["worker-1", "worker-2"]
PASSWORD, JOB_SECRET = "correct horse battery", "hf_only_for_the_job"
ORGANISATION = """
providers: [lab]
clusters: [{name: lab, infra: slurm/lab, usd_per_gpu_hour: {H100: "2.00"}}]
"""
SPEC = f"""
name: train
labels: {{showback_cost_owner_ref: platform/general}}
resources: {{accelerators: "H100:1"}}
secrets: {{HF_TOKEN: {JOB_SECRET}}}
run: echo hello
"""
HISTORY = (
    "job_id,cost_owner,gpus,start,end,usd_per_hour\nold,platform/general,1,{0}T00:00:00Z,{0}T02:00:00Z,3\n"
)
FACTS = """
SELECT (SELECT array_agg((id, spec_text, remote_id)::text ORDER BY id) FROM jobs_job),
       (SELECT array_agg(entry::text ORDER BY id) FROM costs_entry entry),
       (SELECT count(*) FROM pg_trigger WHERE NOT tgisinternal)
"""


@pytest.fixture(scope="module")
def sky():
    with ScriptedSkyPilot() as server:
        adding = threading.Lock()

        def launch(body):
            with adding:
                return {"job_id": [server.add_job(body["name"], "PENDING", "WAITING")["job_id"]]}

        server.routes["/jobs/launch"] = launch
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def site(sky):
    # Its jobs wait for machines for ever, and one team may fill only half of the launch slots.
    with Deployment({"SKYPILOT_API_SERVER_ENDPOINT": sky.endpoint, "GPUPLATFORM_LAUNCH_SLOTS": "16"}) as site:
        site.first_words = site.migrate().stdout
        site.admin_token = site.token("admin")
        site.link = site.manage("password_link", "admin").stdout.strip()
        for container in (*WEBS, *WORKERS, "scheduler"):
            site.run(container)
        for container in WEBS:
            site.wait_until_healthy(container)
        yield site


def submit(site, container, key):
    api = site.web(container, site.admin_token)
    return api.post("/api/v1/jobs/", json={"spec": SPEC}, headers={"Idempotency-Key": key})


def wait_until_launched(site, count):
    wait_until(
        lambda: site.sql("SELECT count(*) FROM jobs_job WHERE remote_id > ''") == [(count,)], "launches"
    )


def test_the_image_is_built_from_all_that_the_package_needs_and_does_not_run_as_root():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    wheel = project["tool"]["hatch"]["build"]["targets"]["wheel"]
    needed = {*wheel["packages"], *wheel["force-include"], project["project"]["readme"]}
    let_in = set(re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE))
    assert let_in == needed | {"pyproject.toml", "requirements.txt"}
    assert int(re.findall(r"^USER (\d+)", DOCKERFILE, re.MULTILINE)[-1]) > 0
    assert [name for name, service in SERVICES.items() if "ports" in service] == ["web"]


def test_the_example_settings_are_refused_until_they_are_filled_in(site, monkeypatch):
    monkeypatch.setattr(site, "env", site.env | example_env() | {"GPUPLATFORM_URL": ""})
    result = site.migrate(check=False)
    assert (result.returncode, "Traceback" in result.stderr) == (1, False)
    named = re.findall(r"^  - GPUPLATFORM_(\w+)", result.stderr, re.MULTILINE)
    assert named == ["URL", "SECRET_KEY", "ENCRYPTION_KEYS"]


def test_the_platform_is_no_superuser_and_is_not_told_the_superusers_password(site):
    assert site.sql("SELECT current_user, current_setting('is_superuser')") == [("gpuplatform_app", "off")]
    assert not any(site.filled_in["POSTGRES_PASSWORD"] in value for value in site.env.values())


def test_it_passes_djangos_deployment_checks(site):
    assert "no issues (0 silenced)" in site.manage("check", "--deploy", "--fail-level=WARNING").stdout


def test_pages_demand_https_and_probes_do_not(site):
    assert [site.probe("web-1", path).status_code for path in ("/healthz", "/readyz")] == [200, 200]
    assert site.probe("web-1", "/jobs/", Host=HOST).headers["Location"] == f"https://{HOST}/jobs/"
    page = site.web("web-1").get("/accounts/login/")
    assert page.headers["Strict-Transport-Security"].startswith("max-age=31536000")
    assert site.web("web-1").get("/static/css/tokens.css").status_code == 200
    assert site.web("web-1").get("/accounts/login/", headers={"Host": "other.example"}).status_code == 400


def test_the_first_admin_chooses_a_password_by_link_across_both_web_servers(site):
    assert "password_link admin" in site.first_words
    assert "Password" not in site.first_words
    cookies = {}

    def visit(container, path, form=None):
        headers = {"Origin": f"https://{HOST}", "X-CSRFToken": cookies.get("csrftoken", "")}
        options = {"data": form, "headers": headers, "cookies": cookies, "allow_redirects": False}
        reply = site.web(container).request("POST" if form else "GET", path, **options)
        assert all(cookie.secure for cookie in reply.cookies if cookie.name != "messages")
        cookies.update(reply.cookies.get_dict())
        return reply

    form = visit("web-1", urlsplit(site.link).path).headers["Location"]
    assert visit("web-2", form).status_code == 200
    assert visit("web-1", form, {"new_password1": PASSWORD, "new_password2": PASSWORD}).status_code == 302
    cookies.clear()
    visit("web-1", "/accounts/login/")
    assert visit("web-2", "/accounts/login/", {"login": "admin", "password": PASSWORD}).status_code == 302
    jobs = visit("web-1", "/jobs/")
    assert (jobs.status_code, "The local runner is on" in jobs.text) == (200, False)


def test_a_web_server_started_by_hand_has_no_local_runner(site, monkeypatch):
    unset = ("SKYPILOT_API_SERVER_ENDPOINT", "GPUPLATFORM_PRODUCTION", "GPUPLATFORM_URL")
    monkeypatch.setattr(site, "env", site.env | dict.fromkeys(unset, "") | {"GPUPLATFORM_HOST": "127.0.0.1"})
    assert "the local runner is off" in site.manage("doctor", "skypilot", check=False).stdout


def test_jobs_sent_to_both_web_servers_at_once_are_launched_once(site, sky):
    site.apply(ORGANISATION)
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda n: submit(site, WEBS[n % 2], f"key-{n // 2}"), range(12)))
    assert all(reply.ok for reply in replies), [reply.text for reply in replies]
    assert len({reply.json()["id"] for reply in replies}) == 6
    wait_until_launched(site, 6)
    assert len(sky.sent("/jobs/launch")) == len({body["name"] for body in sky.sent("/jobs/launch")}) == 6


def test_workers_and_scheduler_pass_their_health_checks(site):
    for container in (*WORKERS, "scheduler"):
        site.wait_until_healthy(container)


def test_both_web_servers_give_the_same_metrics(site):
    bearer = {"Authorization": f"Bearer {site.env['GPUPLATFORM_METRICS_TOKEN']}"}
    for container in WEBS:
        assert site.probe(container, "/metrics").status_code == 401
        counts = re.findall(
            r"^gpuplatform_jobs\S+ (\S+)", site.probe(container, "/metrics", **bearer).text, re.M
        )
        assert sum(map(float, counts)) == 6


def test_a_workers_connection_outlasts_its_tasks(site):
    query = """
        SELECT 1 FROM pg_stat_activity
        WHERE state = 'idle' AND query LIKE '%pg_advisory_unlock%' AND state_change < now() - interval '1 s'
          AND state_change > backend_start + interval '3 s'
    """
    wait_until(lambda: site.sql(query), "a connection that rests between rounds")


def test_every_process_heals_after_postgresql_restarts(site, sky):
    site.halt("postgres")
    assert (site.probe("web-1", "/healthz").status_code, site.probe("web-1", "/readyz").status_code) == (
        200,
        503,
    )
    assert not site.is_healthy("web-1")
    site.resume("postgres")
    # No second try: the other web server still holds connections from before.
    assert {site.web(name, site.admin_token).get("/api/v1/jobs/").status_code for name in WEBS * 8} == {200}
    assert submit(site, "web-2", "after the restart").status_code == 201
    wait_until_launched(site, 7)
    assert len(sky.sent("/jobs/launch")) == 7
    assert all(container.is_running for container in site.containers.values())


def test_a_backup_is_taken_while_it_runs(site):
    (site.directory / "history.csv").write_text(HISTORY.format(datetime.now(UTC).date() - timedelta(days=2)))
    site.manage("import_jobs", "history.csv")
    assert "GPUPLATFORM_ENCRYPTION_KEYS" in site.shell("gpuplatform backup - | cat > site.dump").stderr
    site.backed_up = site.sql(FACTS)
    assert all(site.backed_up[0])


def test_it_stops_and_its_logs_are_json_without_a_secret(site):
    ours = (*WEBS, *WORKERS, "scheduler")
    with ThreadPoolExecutor(len(ours)) as pool:
        list(pool.map(site.halt, ours))
    assert [site.containers[name].process.returncode for name in ours] == [0] * len(ours)
    text = "".join(map(site.log_of, ours))
    # Celery writes this one line past the logging system.
    plain = [line for line in text.splitlines() if not line.startswith("{")]
    assert [line for line in plain if line and not line.startswith("worker: Warm shutdown")] == []
    lines = [json.loads(line) for line in text.splitlines() if line.startswith("{")]
    assert {"gunicorn.error", "celery.apps.worker", "gpuplatform.request"} <= {
        line["logger"] for line in lines
    }
    assert any(line.get("status") == 201 and line["user"] == "admin" for line in lines)
    for secret in (
        *site.filled_in.values(),
        site.admin_token,
        site.link.split("/")[-2],
        PASSWORD,
        JOB_SECRET,
    ):
        assert secret not in text


def test_a_restore_overwrites_nothing_and_a_cut_backup_leaves_nothing(site):
    assert "is not empty" in site.manage("restore", "site.dump", check=False).stderr
    site.create_database("restored", site.filled_in["POSTGRES_PASSWORD"])
    site.env["DATABASE_URL"] = site.env["DATABASE_URL"].removesuffix("gpuplatform") + "restored"
    whole = (site.directory / "site.dump").read_bytes()
    (site.directory / "cut.dump").write_bytes(whole[:-100])
    assert "Nothing was restored" in site.manage("restore", "cut.dump", check=False).stderr
    site.shell("cat site.dump | gpuplatform restore -")
    assert site.sql(FACTS) == site.backed_up


def test_a_restored_database_is_prepared_but_not_under_another_key_or_by_an_older_version(site, monkeypatch):
    assert "No migrations to apply" in site.migrate().stdout
    assert site.sql(FACTS) == site.backed_up
    monkeypatch.setitem(site.env, "GPUPLATFORM_ENCRYPTION_KEYS", new_encryption_key())
    assert "encrypted with a key that is not in" in site.migrate(check=False).stderr
    site.sql("INSERT INTO django_migrations (app, name, applied) VALUES ('jobs', 'from_the_future', now())")
    refusal = site.migrate(check=False)
    assert (refusal.returncode, "from a newer version" in refusal.stderr) == (1, True)


def test_the_backup_also_moves_into_a_new_home_of_up_which_backs_up_again(site):
    stack = Stack(env={"SKYPILOT_API_SERVER_ENDPOINT": site.env["SKYPILOT_API_SERVER_ENDPOINT"]})
    try:
        assert "keys.json" in stack.manage("restore", site.directory / "site.dump").stdout
        keys = {name: value for name, value in site.filled_in.items() if "_KEY" in name}
        (stack.home / "keys.json").write_text(json.dumps(keys))
        stack.start()
        assert stack.password is None
        assert stack.sql(FACTS) == site.backed_up
        assert str(stack.home / "keys.json") in stack.manage("backup", "home.dump").stderr
        assert (stack.directory / "home.dump").read_bytes().startswith(b"PGDMP")
        assert (stack.directory / "home.dump").stat().st_mode & 0o077 == 0
        assert "exists already" in stack.manage("backup", "home.dump", check=False).stderr
    finally:
        stack.close()
