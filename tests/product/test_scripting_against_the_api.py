"""The fixed names of the interface, and requests as people's scripts send them."""

import base64
import csv
import json
import os
import re
import socket
import subprocess
from datetime import datetime
from urllib.parse import urlencode

import pytest
from django.test import Client
from django.utils import timezone

from jobs.models import Job
from tests.product.world import plain_spec
from tests.support.needs import ROOT, program
from tests.support.organisation import api_as
from tests.support.stack import PATIENCE_SECONDS, wait_until

FORM, JSON = "application/x-www-form-urlencoded", "application/json"
RECORD = (
    "job_id name team cost_owner user provider instance_type zone spot duration_seconds gpu_hours "
    "usd_per_gpu_hour total_usd"
)


@pytest.fixture
def api(world):
    return Client(enforce_csrf_checks=True, headers={"Authorization": f"Bearer {world.tokens[world.lead]}"})


def has(thing, names):
    return set(names.split()) <= set(thing)


def is_decimal(value):
    return isinstance(value, str) and re.fullmatch(r"\d+(\.\d+)?", value)


def test_the_replies_have_the_fixed_names(api, world):
    preview = api.post("/api/v1/jobs/preview/", {"spec": plain_spec(world)}, JSON).json()
    assert has(preview, "placement alternatives decisions warnings task")
    assert has(preview["placement"], "provider region zone instance_type spot usd_per_hour")
    assert is_decimal(preview["placement"]["usd_per_hour"])
    assert has(preview["decisions"][0], "policy message")

    job = api.post(f"/api/v1/jobs/{world.job.pk}/cancel/").json()
    assert has(job, "id name state stop_reason team user attempts")
    assert (job["stop_reason"], job["user"]) == ("user", "eng1")
    assert datetime.fromisoformat(job["attempts"][0]["started_at"]).tzinfo

    today = timezone.localdate()
    wanted = {"job": world.billed.pk, "team": world.search.name, "from": world.last_month, "to": today}
    (record,) = api.get("/api/v1/costs/records/", wanted).json()["results"]
    assert has(record, RECORD)
    assert all(is_decimal(record[name]) for name in ("gpu_hours", "usd_per_gpu_hour", "total_usd"))
    export = api.get("/api/v1/costs/export/?from=&to=&layout=").getvalue().decode("utf-8-sig")
    assert has(next(csv.reader(export.splitlines())), RECORD)
    for group in ("", "team", "cost_owner", "user", "provider", "accelerator", "day", "month"):
        summary = api.get(f"/api/v1/costs/summary/?from=&to=&group_by={group}").json()
        assert all(is_decimal(summary[name]) for name in ("total_usd", "gpu_hours", "unpriced_gpu_hours"))
        assert has(summary["rows"][0], "key total_usd gpu_hours")
    for route in ("jobs", "costs/records", "budgets", "webhooks", "reaper/idle"):
        listed = api.get(f"/api/v1/{route}/?team=").json()
        assert set(listed) - {"notice"} == {"results", "next"}
        assert listed["results"], route


def test_any_accept_header_and_no_last_slash_get_the_same_reply(api, world, calls):
    for name, call in calls:
        url = call.url(name)
        if call.method == "GET" and url.startswith("/api/") and "lead" in call.who:
            plain = api.get(url)
            odd = api.get(re.sub(r"/(\?|$)", r"\1", url), headers={"Accept": "text/csv"})
            assert (odd.status_code, odd["Content-Type"]) == (200, plain["Content-Type"]), url


def test_a_job_is_submitted_however_its_body_is_labelled(api, world):
    body = {"spec": plain_spec(world)}
    as_json = json.dumps(body)
    for sent, label in [
        (as_json, JSON),
        (as_json, f"{JSON}; charset=utf-8"),
        (as_json.encode("utf-8-sig"), JSON),
        (as_json, FORM),
        (as_json, ""),
        (urlencode(body), FORM),
    ]:
        before = Job.objects.count()
        reply = api.generic("POST", "/api/v1/jobs", sent, label)
        assert (reply.status_code, Job.objects.count()) == (201, before + 1), label


def test_a_bad_request_gets_the_one_shape_of_refusal(api, world):
    def cursor(text):
        return urlencode({"cursor": base64.b64encode(text.encode())})

    for status, method, route, body, label in [
        (400, "POST", "jobs/", "{", JSON),
        (400, "POST", "jobs/", "[]", JSON),
        (400, "POST", "jobs/", "", JSON),
        (400, "POST", "jobs/", "[" * 100_000, JSON),
        (400, "POST", "jobs/", b"\xff\xfe\xff", JSON),
        (400, "POST", "jobs/", "no boundary", "multipart/form-data"),
        (400, "POST", "budgets/", r'{"period": "\ud800", "usd": 1}', JSON),
        (413, "POST", "budgets/", json.dumps({"usd": "1" * 3_000_000}), JSON),
        (415, "POST", "jobs/", "name: train", "application/yaml"),
        (405, "DELETE", f"jobs/{world.job.pk}/", "", JSON),
        (404, "GET", "jobs/latest/", "", JSON),
        (400, "GET", "jobs/?cursor=x", "", JSON),
        (400, "GET", f"jobs/?{cursor('p=soon')}", "", JSON),
        (400, "GET", f"budgets/?{cursor('p=soon')}", "", JSON),
    ]:
        reply = api.generic(method, f"/api/v1/{route}", body, label, headers={"Accept": "text/html"})
        assert reply.status_code == status, (route, body[:30])
        assert {tuple(error) for error in reply.json()["errors"]} == {("code", "message", "field", "line")}
    assert "Bearer TOKEN" in Client().get("/api/v1/jobs/").json()["errors"][0]["message"]


def test_next_passes_every_job_though_many_began_at_one_moment(org):
    now = timezone.now()
    Job.objects.bulk_create(Job(name="imported", created_at=now, state="succeeded") for _ in range(1400))
    seen, url = [], "/api/v1/jobs/?limit=350"
    while url and len(seen) <= 1400:
        listed = api_as(org.admin).get(url).json()
        seen, url = seen + [job["id"] for job in listed["results"]], listed["next"]
    assert len(seen) == len(set(seen)) == 1400


def test_the_guard_of_these_tests_stops_a_look_up_and_a_connection(no_network):
    with socket.create_server(("127.0.0.1", 0)) as ours:
        for host in ("localhost", "127.0.0.1"):
            with pytest.raises(OSError, match="no network"):
                socket.create_connection((host, ours.getsockname()[1]))
    assert len(no_network) == 2
    no_network.clear()


@pytest.mark.slow
def test_the_manuals_curl_examples_submit_follow_and_export(local_stack, tmp_path):
    program("curl")
    *blocks, export = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/api.md").read_text(), re.DOTALL)
    given = {"URL": local_stack.url, "TOKEN": local_stack.token("admin"), "no_proxy": "*"}

    def run(*scripts):
        done = subprocess.run(
            ["bash", "-eu", "-c", "".join(scripts)],
            cwd=tmp_path,
            env=os.environ | given,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        )
        assert (done.returncode, done.stderr) == (0, ""), done.stdout
        return done.stdout

    def exported():
        # Submitting again also shows that the idempotency key makes no second job.
        run(blocks[0], export)
        rows = csv.DictReader((tmp_path / "costs.csv").read_text("utf-8-sig").splitlines())
        return [row for row in rows if row["name"] == "from-curl"]

    printed = run(*blocks)
    assert "'provider': 'local'" in printed
    assert "succeeded" in printed
    assert "(from-curl) the answer is 42" in printed
    (row,) = wait_until(exported, "the job's cost", interval=2)
    assert (row["user"], row["cost_owner"]) == ("admin", "platform/general")
