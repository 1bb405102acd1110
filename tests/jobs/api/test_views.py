from pathlib import Path

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection

from jobs.models import Job
from tests.support.fake_backend import launched, spec_text, work
from tests.support.organisation import api_as

JOBS = "/api/v1/jobs/"
WITH_SECRET = spec_text(more="envs: {HF_TOKEN: abcdef123456}\n")


def test_submit_follow_and_stop(org, backend):
    api = api_as(org.engineer)
    reply = api.post(JOBS, {"spec": spec_text()})
    assert reply.status_code == 201
    assert reply.json().items() >= {"state": "queued", "team": "search", "stop_reason": None}.items()
    job = Job.objects.get()
    work(job)
    backend.of(job).start()
    backend.of(job).output = "hello\n"
    work()
    assert api.get(f"{JOBS}{job.pk}/logs/", HTTP_ACCEPT="text/plain").getvalue() == b"(train) hello\n"
    assert api.post(f"{JOBS}{job.pk}/cancel/").json()["state"] == "stopping"
    work()
    shown = api.get(f"{JOBS}{job.pk}/").json()
    assert (shown["state"], shown["stop_reason"], shown["user"]) == ("cancelled", "user", "eng1")
    assert shown["attempts"][0].items() >= {"provider": "local", "gpus": "1", "usd_per_hour": "3.00"}.items()


def test_a_preview_shows_price_decisions_and_task_and_writes_nothing(org):
    reply = api_as(org.engineer).post(f"{JOBS}preview/", {"spec": WITH_SECRET})
    shown = reply.json()
    assert shown["placement"].items() >= {"provider": "local", "usd_per_hour": "3.00", "spot": False}.items()
    assert shown["decisions"][0]["policy"] == "cost_owner"
    assert "echo hello" in shown["task"]["run"]
    assert b"abcdef123456" not in reply.content
    assert not Job.objects.exists()


def test_an_idempotency_key_belongs_to_one_user_and_one_spec(org):
    def post(user, spec):
        return api_as(user).post(JOBS, {"spec": spec}, HTTP_IDEMPOTENCY_KEY="once")

    first = post(org.engineer, spec_text()).json()["id"]
    assert post(org.engineer, spec_text()).json()["id"] == first
    assert post(org.engineer, spec_text(name="other")).status_code == 409
    assert post(org.teammate, spec_text()).json()["id"] != first


def test_files_are_attached_by_their_paths(org):
    form = {
        "spec": SimpleUploadedFile("job.yaml", spec_text(more="workdir: src\n").encode("utf-8-sig")),
        "src/train.py": SimpleUploadedFile("train.py", b"print(1)"),
    }
    assert api_as(org.engineer).post(JOBS, form, format="multipart").status_code == 201
    upload = Job.objects.get().uploads.get()
    assert (upload.path, upload.content) == ("src/train.py", b"print(1)")


def test_specs_are_encrypted_at_rest(org):
    api_as(org.engineer).post(JOBS, {"spec": WITH_SECRET})
    with connection.cursor() as cursor:
        cursor.execute("SELECT job::text FROM jobs_job job")
        assert "abcdef123456" not in cursor.fetchone()[0]
    assert Job.objects.get().spec_text == WITH_SECRET


@pytest.mark.parametrize(
    "body", [{}, [], {"spec": None}, {"spec": {"name": "x"}}, {"spec": "a\0"}, {"spec": "a: ["}]
)
def test_bad_input_is_refused_in_the_one_shape(org, body):
    reply = api_as(org.engineer).post(JOBS, body)
    assert reply.status_code == 400
    assert set(reply.json()["errors"][0]) == {"code", "message", "field", "line"}


def test_the_list_is_filtered_and_paged(org, backend):
    for name in ("alpha", "beta-1", "beta-2"):
        launched(org.engineer, name=name)
    launched(org.other_engineer, name="beta-3", owner="vision/detection")
    api = api_as(org.teammate)
    first = api.get(JOBS, {"q": "BETA", "state": "live", "limit": 1}).json()
    second = api.get(first["next"]).json()
    assert [job["name"] for job in first["results"] + second["results"]] == ["beta-2", "beta-1"]
    assert second["next"] is None
    assert api.get(JOBS, {"state": "asleep"}).status_code == 400


def test_an_attached_script_is_in_the_working_folder(org, backend, monkeypatch):
    found = []
    monkeypatch.setattr(
        backend, "launch", lambda sent: found.extend(Path(sent.task["workdir"]).iterdir()) or "1"
    )
    parts = {"spec": spec_text("python3 train.py"), "train.py": SimpleUploadedFile("train.py", b"print(1)")}
    assert api_as(org.engineer).post(JOBS, parts, format="multipart").status_code == 201
    work()
    assert [path.name for path in found] == ["train.py"]
