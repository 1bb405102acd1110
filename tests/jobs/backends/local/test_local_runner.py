import json
import re
import subprocess
from datetime import timedelta

import psutil
import pytest
from django.conf import settings
from django.utils import timezone

from jobs import lifecycle
from jobs.backends import get_backend, local_runner_allowed
from jobs.backends.base import Launch
from jobs.backends.local import supervisor
from jobs.catalog.placement import Placement
from jobs.logs import store
from jobs.states import State, StopReason
from jobs.status_text import describe
from jobs.submit import submit
from jobs.workers import dispatch
from tests.support.fake_backend import launched, spec_text, work
from tests.support.stack import wait_until


def log_of(job):
    return "".join(store.whole(job))


def folder_of(job):
    return settings.GPUPLATFORM_HOME / "local" / job.remote_name


def finish(job):
    wait_until(lambda: work(job) or store.is_complete(job), "the job's end and its log")
    return job


def sleepers_of(job, count):
    """The pids of the job's `sleep 3000`s, as they are outside its sandbox."""

    def found():
        processes = psutil.process_iter(["cmdline", "environ"])
        sleepers = [each for each in processes if each.info["cmdline"] == ["sleep", "3000"]]
        pids = [
            each.pid for each in sleepers if job.remote_name in (each.info["environ"] or {}).get("HOME", "")
        ]
        return pids if len(pids) == count else None

    pids = wait_until(found, "the job's processes")
    work(job)
    return pids


def is_gone(pid):
    return not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def test_setup_then_run_with_envs_and_uploads(org, settings):
    more = (
        "setup: echo prepared > made\nworkdir: .\nenvs: {VERSION: 3.10}\nfile_mounts: {~/in.txt: data.txt}\n"
    )
    text = spec_text(run="cat made data.txt ~/in.txt\nprintf $VERSION", more=more)
    job = finish(submit(text, org.engineer, {"data.txt": b"uploaded\n"}))
    assert (job.state, job.exit_code) == (State.SUCCEEDED, 0)
    assert log_of(job) == "(train) prepared\n(train) uploaded\n(train) uploaded\n(train) 3.10\n"
    attempt = job.attempts.get()
    assert (attempt.provider, attempt.usd_per_hour, attempt.estimated) == ("local", 3, False)
    assert list((settings.GPUPLATFORM_HOME / "local").iterdir()) == []


def test_a_failing_setup_skips_the_run(org):
    job = finish(launched(org.engineer, run="echo ran", more="setup: exit 7\n"))
    assert (job.state, job.exit_code) == (State.FAILED, 7)
    assert describe(job) == "Its setup failed with exit code 7."
    assert log_of(job) == ""


def test_a_failing_run_is_told_from_a_failing_setup(org):
    job = finish(launched(org.engineer, run="cat; exit 3", more="setup: cat\n"))
    assert describe(job) == "Its run command failed with exit code 3."


def test_a_job_inherits_none_of_the_servers_settings(org, monkeypatch):
    monkeypatch.setenv("GPUPLATFORM_SECRET_KEY", "of the server")
    output = log_of(finish(launched(org.engineer, run="env")))
    assert "SKYPILOT_TASK_ID" in output
    assert "of the server" not in output
    assert "DATABASE_URL" not in output


def test_a_secret_printed_in_two_pieces_is_masked(org):
    run = "printf ${KEY:0:6}; sleep 0.7; echo ${KEY:6}"
    job = launched(org.engineer, run=run, more="secrets: {KEY: very-secret-value}\n")
    get_backend("local").log_interval = timedelta(0)
    try:
        assert log_of(finish(job)) == "(train) <hidden>\n"
    finally:
        del get_backend("local").log_interval


@pytest.mark.parametrize(
    "source", ["yes $(printf %0999d 7)", "tr '\\0' 7 </dev/zero"], ids=["lines", "one line"]
)
def test_a_flood_of_output_takes_bounded_room_and_keeps_both_ends(org, source):
    job = submit(spec_text(run=f"echo first; {source} | head -c 100000000; echo; echo last"), org.engineer)
    dispatch.launch(job.pk)
    job.refresh_from_db()
    wait_until(lambda: not supervisor.is_alive(folder_of(job)), "the job's end")

    assert sum(file.stat().st_size for file in folder_of(job).glob("output*")) < 35_000_000
    text = "".join(batch.text for batch in get_backend("local").logs(job.ref, "", follow=False))
    assert (text[:6], text[-6:]) == ("first\n", "\nlast\n")
    (dropped,) = re.findall(r"^gpuplatform: ([\d,]+) bytes of output", text, re.MULTILINE)
    assert int(dropped.replace(",", "")) + len(text) == pytest.approx(100_000_000, abs=200)


def test_stop_ends_detached_children_and_those_that_ignore_the_signal(org):
    job = launched(org.engineer, run="(setsid sleep 3000 &)\ntrap '' TERM; sleep 3000")
    pids = sleepers_of(job, 2)
    lifecycle.request_stop(job, StopReason.USER, by=org.lead)
    assert finish(job).state == State.CANCELLED
    assert all(map(is_gone, pids))
    assert describe(job) == "Stopped by lead1."


def test_a_killed_supervisor_fails_the_job_with_an_estimated_end(org):
    job = launched(org.engineer, run="(setsid sleep 3000 &); sleep 3000")
    orphans = sleepers_of(job, 2)
    shell = json.loads((folder_of(job) / "status.json").read_text())["pid"]
    psutil.Process(shell).parent().kill()
    assert finish(job).state == State.FAILED
    assert job.attempts.get().estimated
    wait_until(lambda: all(map(is_gone, orphans)), "the orphans' end")


@pytest.mark.parametrize("content", ["", "[]", '{"ending": "done"}'])
def test_a_damaged_status_fails_only_its_own_job(org, tmp_path, caplog, content):
    run = f"until [ -e {tmp_path}/may-end ]; do sleep 0.1; done"
    damaged, healthy = launched(org.engineer, run=run), launched(org.engineer, run=run)
    work(damaged)
    (tmp_path / "may-end").touch()
    wait_until(lambda: not supervisor.is_alive(folder_of(damaged)), "the job's end")
    (folder_of(damaged) / "status.json").write_text(content)

    assert finish(healthy).state == State.SUCCEEDED
    assert finish(damaged).state == State.FAILED
    assert "status file is damaged" in describe(damaged)
    assert damaged.attempts.get().estimated
    assert str(folder_of(damaged)) in caplog.text


def test_a_running_job_outlives_damage_to_its_status(org, tmp_path):
    job = launched(
        org.engineer, run=f"touch {tmp_path}/began; until [ -e {tmp_path}/end ]; do sleep 0.1; done"
    )
    wait_until((tmp_path / "began").exists, "the job's start")
    (folder_of(job) / "status.json").write_text("")
    work(job)
    assert job.state == State.RUNNING
    (tmp_path / "end").touch()
    assert finish(job).state == State.SUCCEEDED


def test_jobs_end_with_the_platform(org, monkeypatch):
    with subprocess.Popen(["sleep", "3000"]) as platform:
        monkeypatch.setenv("GPUPLATFORM_UP_PID", str(platform.pid))
        job = launched(org.engineer, run="sleep 3000")
        platform.kill()
    assert "shut down" in describe(finish(job))


def test_a_launch_repeated_under_one_name_runs_once(org, tmp_path):
    run = f"echo ran >> {tmp_path}/count; until [ -e {tmp_path}/may-end ]; do sleep 0.1; done"
    job = launched(org.engineer, run=run)
    send_by = timezone.now() + timedelta(minutes=5)
    get_backend("local").launch(Launch(job.ref, {"run": run}, Placement("local"), send_by))
    (tmp_path / "may-end").touch()
    finish(job)
    assert (tmp_path / "count").read_text() == "ran\n"


@pytest.mark.parametrize(
    ("host", "endpoint", "allowed"),
    [
        ("127.0.0.1", "", True),
        ("::1", "", True),
        ("localhost", "", True),
        ("0.0.0.0", "", False),
        ("", "", False),  # not started by `up`
        ("gpu.example.com", "", False),
        ("127.0.0.1", "http://127.0.0.1:46580", False),
    ],
)
def test_it_works_only_on_loopback_and_without_skypilot(settings, host, endpoint, allowed):
    settings.LISTEN_HOST, settings.SKYPILOT_API_SERVER_ENDPOINT = host, endpoint
    assert local_runner_allowed() is allowed


@pytest.mark.parametrize("setting", [("PUBLIC_URL", "http://gpu.example.com"), ("PRODUCTION", True)])
def test_it_is_off_where_a_proxy_brings_others_to_loopback(settings, setting):
    assert local_runner_allowed()
    setattr(settings, *setting)
    assert not local_runner_allowed()


def test_a_dev_environment_stays_up_and_says_that_its_run_failed(org):
    text = spec_text("exit 3").replace("labels: {", "labels: {dev: 'true', ")
    job = submit(text, org.engineer)
    try:
        wait_until(lambda: work(job) or "failed with exit code 3" in describe(job), "the failure")
        assert job.state == State.RUNNING
    finally:
        lifecycle.request_stop(job, StopReason.USER, by=org.engineer)
        finish(job)
