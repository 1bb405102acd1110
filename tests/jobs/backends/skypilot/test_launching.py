import io
import json
import time
import zipfile
from contextlib import suppress
from datetime import timedelta

import pytest
import yaml
from django.utils import timezone

from jobs.backends.base import BackendError, Launch, LaunchRefused, NotSent, Presence, Ref
from jobs.backends.skypilot import SkyPilotBackend, launching
from jobs.catalog.placement import Placement
from tests.support.scripted_skypilot import Failure
from tests.support.stack import free_port

REF = Ref("train-1a", username="eng1")


def launch(backend, seconds=60, ref=REF, **task):
    send_by = timezone.now() + timedelta(seconds=launching.MARGIN_SECONDS + seconds)
    return backend.launch(Launch(ref, {"run": "true", **task}, Placement("slurm"), send_by))


def presence(scripted, **fields):
    return scripted.backend.find([Ref(REF.name, **fields)])[REF.name].presence


def test_nothing_of_this_machine_goes_along(scripted, monkeypatch):
    monkeypatch.setenv("GIT_TOKEN", "the-servers-own")
    monkeypatch.setenv("SKYPILOT_ANYTHING", "the-servers-own")
    launch(scripted.backend)
    (body,) = scripted.sent("/jobs/launch")
    assert "the-servers-own" not in json.dumps(body)
    assert (body["env_vars"]["SKYPILOT_USER"], body["override_skypilot_config"]) == ("eng1", {})


def test_a_protected_server_gets_the_token_or_the_password(scripted, settings):
    settings.SKYPILOT_API_SERVER_ENDPOINT = scripted.endpoint.replace("//", "//us:p%40ss@") + "/"
    launch(SkyPilotBackend())
    settings.SKYPILOT_SERVICE_ACCOUNT_TOKEN = "sky_token"
    launch(SkyPilotBackend())
    sent = [headers["Authorization"] for *_, headers in scripted.calls]
    assert sent == ["Basic dXM6cEBzcw==", "Bearer sky_token"]


def test_nothing_is_sent_once_its_time_is_up(scripted):
    with pytest.raises(NotSent):
        launch(scripted.backend, seconds=-1)
    assert scripted.calls == []


@pytest.mark.parametrize(
    "endpoint", ["http://127.0.0.1:{port}", "127.0.0.1:{port}", "http://127.0.0.1:port", ""]
)
def test_a_server_that_cannot_be_reached_was_certainly_not_sent_to(settings, endpoint):
    settings.SKYPILOT_API_SERVER_ENDPOINT = endpoint.format(port=free_port())
    with pytest.raises(NotSent):
        launch(SkyPilotBackend())


def dribble(handler):
    with suppress(OSError):
        handler.wfile.write(b"HTTP/1.1 200 OK\r\nX-Slow: ")
        while True:
            handler.wfile.write(b"x")
            time.sleep(0.05)


@pytest.mark.parametrize(
    "fault",
    [dribble, lambda handler: None, lambda handler: handler.reply(503, {})],
    ids=["slow", "cut", "503"],
)
def test_a_launch_without_a_clear_answer_is_given_up_and_not_repeated(scripted, fault):
    scripted.instead["/jobs/launch"] = fault
    with pytest.raises(BackendError) as raised:
        launch(scripted.backend, seconds=2)
    assert not isinstance(raised.value, NotSent)
    assert len(scripted.sent("/jobs/launch")) == 1


@pytest.mark.parametrize(("status", "error"), [(401, NotSent), (422, LaunchRefused)])
def test_a_rejection_does_not_quote_the_task(scripted, status, error):
    scripted.instead["/jobs/launch"] = lambda handler: handler.reply(status, {"input": "a-secret"})
    with pytest.raises(error) as raised:
        launch(scripted.backend)
    assert "a-secret" not in str(raised.value)


def test_local_paths_are_uploaded_and_buckets_are_not(scripted, tmp_path):
    (tmp_path / "code").mkdir()
    (tmp_path / "code" / "train.py").write_text("print(1)")
    mounts = {"/a": "s3://bucket/a", "/b": {"source": str(tmp_path / "code" / "train.py")}}
    launch(scripted.backend, workdir=str(tmp_path / "code"), file_mounts=mounts)
    task = yaml.safe_load(scripted.sent("/jobs/launch")[0]["task"])
    archive = zipfile.ZipFile(io.BytesIO(scripted.sent("/upload_v2")[0]))
    assert archive.read(f"{task['workdir']}/train.py".lstrip("/")) == b"print(1)"
    assert task["file_mounts"]["/a"] == "s3://bucket/a"
    assert set(task["file_mounts_mapping"]) == {task["workdir"], task["file_mounts"]["/b"]["source"]}


@pytest.mark.parametrize(
    "task", [{"workdir": "."}, {"workdir": "~"}, {"file_mounts": {"/a": "s3://b/$X"}, "secrets": {"X": "y"}}]
)
def test_a_path_that_the_server_would_resolve_itself_is_refused(scripted, task):
    with pytest.raises(LaunchRefused):
        launch(scripted.backend, **task)
    assert scripted.calls == []


def test_a_request_under_way_is_pending_also_without_its_id(scripted):
    body = json.dumps({"name": REF.name})
    scripted.under_way.append({"request_id": "r", "name": "sky.jobs.launch", "request_body": body})
    assert presence(scripted) is Presence.PENDING


def test_only_the_exact_name_is_found(scripted):
    scripted.add_job(f"{REF.name}-other")
    assert presence(scripted, request_id="forgotten") is Presence.ABSENT
    scripted.add_job(REF.name)
    assert scripted.backend.find([REF])[REF.name].remote_id == "2"


def test_a_job_behind_many_newer_ones_is_not_absent(scripted):
    for name in [REF.name, *["newer"] * launching.NEWEST_JOBS]:
        scripted.add_job(name)
    lookups = scripted.backend.find([REF, Ref("another")])
    assert [lookup.presence for lookup in lookups.values()] == [Presence.FOUND, Presence.ABSENT]


def test_a_failed_request_is_a_refusal_in_plain_words(scripted):
    scripted.results["r"] = Failure("ValueError", "\x1b[31mNo such\n volume\x1b[0m")
    lookup = scripted.backend.find([Ref(REF.name, request_id="r")])[REF.name]
    assert (lookup.presence, lookup.detail) == (Presence.REFUSED, "SkyPilot refused the job: No such volume")


def test_a_job_that_a_restart_left_half_made_is_cancelled_before_it_counts_as_absent(scripted):
    job = scripted.add_job(REF.name, "PENDING", "INACTIVE")
    assert presence(scripted, request_id="forgotten") is Presence.UNCLEAR
    assert scripted.sent("/jobs/cancel")[0]["job_ids"] == [1]
    job["status"] = "CANCELLED"
    assert presence(scripted, request_id="forgotten") is Presence.ABSENT


@pytest.mark.parametrize("has_finished", [False, True])
def test_a_launch_that_is_sent_while_the_job_is_looked_for_is_not_cancelled(scripted, has_finished):
    listed = scripted.routes["/jobs/queue/v2"]

    def arrives(body):
        scripted.routes["/jobs/queue/v2"] = listed
        job = scripted.add_job(REF.name, "PENDING", "INACTIVE")
        half_made = {"jobs": [dict(job)]}
        if has_finished:
            job["schedule_state"] = "WAITING"
        else:
            request = {"request_id": "r", "name": "sky.jobs.launch"}
            scripted.under_way.append(request | {"request_body": json.dumps({"name": REF.name})})
        return half_made

    scripted.routes["/jobs/queue/v2"] = arrives
    assert presence(scripted) is Presence.PENDING
    assert scripted.sent("/jobs/cancel") == []


def test_a_sleeping_controller_is_woken_before_anything_counts_as_absent(scripted):
    scripted.add_job(REF.name)
    awake = scripted.routes["/jobs/queue/v2"]

    def asleep(body):
        if not body.get("refresh"):
            raise Failure("ClusterNotUpError", "No in-progress managed jobs.")
        return awake(body)

    scripted.routes["/jobs/queue/v2"] = asleep
    assert presence(scripted) is Presence.FOUND
