import os
import subprocess
import sys
from datetime import timedelta
from socket import gethostname

import pytest
from django.utils import timezone

from jobs.limits.enforcement import enforce
from jobs.limits.grace import hook
from jobs.states import State, StopReason
from jobs.status_text import describe
from tests.jobs.backends.local.test_local_runner import finish, is_gone, log_of, sleepers_of
from tests.jobs.limits.support import trainer
from tests.support.fake_backend import launched, work
from tests.support.kueue import add_clusters, answer, task
from tests.support.stack import wait_until


def reach_the_limit(job):
    wait_until(lambda: enforce(timezone.now()) or work(job) or job.stop_requested_at, "the limit")
    return finish(job)


@pytest.mark.parametrize("is_sandboxed", [True, False])
def test_a_local_job_ends_at_its_max_duration_after_its_handler_has_written_a_file(
    org, settings, is_sandboxed
):
    if not is_sandboxed:
        settings.BUBBLEWRAP = ""
        org.engineer.role = "admin"
        org.engineer.save()
    checkpoint = settings.GPUPLATFORM_HOME / "caches" / "checkpoint"
    # With the sandbox, longer than the five seconds that any other job is given.
    run = trainer(checkpoint, 6 if is_sandboxed else 0.5, sys.executable)
    job = launched(org.engineer, run=run, more="max_duration: 2s\n")
    wait_until(lambda: work(job) or "training" in log_of(job), "the handler")
    reach_the_limit(job)
    assert checkpoint.read_text() == "whole"
    assert (job.state, job.stop_reason) == (State.CANCELLED, StopReason.LIMIT)
    assert describe(job) == "Stopped at its max_duration of 2s."
    assert job.stop_requested_at - job.started_at >= timedelta(seconds=2)
    assert "saved" in log_of(job)
    assert "went on" not in log_of(job)


def test_a_local_job_that_ignores_the_signal_is_killed_after_its_time(org, settings):
    settings.LIMIT_GRACE_SECONDS = 1
    job = launched(org.engineer, run="trap '' TERM; sleep 3000", more="max_duration: 1s\n")
    [sleeper] = sleepers_of(job, 1)
    assert reach_the_limit(job).state == State.CANCELLED
    assert is_gone(sleeper)


@pytest.fixture
def governed(org):
    add_clusters()
    labels = {"showback_cost_owner_ref": "search/ranking", "max_duration": "1h"}
    return lambda **more: answer(task({"labels": labels}, **more))


def test_the_hook_comes_before_the_engineer_s_own_and_only_once(governed):
    own = {"run": "sync", "events": ["down"]}
    first = governed(config={"hooks": [own]}, run="true")
    assert first["config"]["hooks"] == [hook(60), own]
    assert answer(first) == first


@pytest.mark.parametrize("has_own_trap", [False, True])
def test_on_a_node_the_hook_returns_once_the_job_has_saved(governed, tmp_path, has_own_trap):
    """With the task as SkyPilot reads it, and the two shells that SkyPilot starts."""
    import sky
    from sky.skylet.log_lib import make_task_bash_script

    checkpoint, output = tmp_path / "checkpoint", tmp_path / "output"
    run = trainer(checkpoint, 0.5, sys.executable)
    if has_own_trap:
        run = f"trap 'sleep 0.5; printf whole > {checkpoint}; exit' TERM\nsleep 900 &\necho training\nwait"
    answered = governed(run=run)
    read = sky.Task.from_yaml_config(
        {"run": answered["run"], "config": {"hooks": answered["config"]["hooks"]}}
    )
    [ours] = read.to_yaml_config()["config"]["hooks"]
    assert ours == hook(60)
    for folder in (".sky", "sky_workdir"):
        (tmp_path / folder).mkdir()
    (tmp_path / ".sky/python_path").write_text(f"{sys.executable}\n")
    (tmp_path / "script").write_text(make_task_bash_script(read.run))
    node = {"env": {"HOME": str(tmp_path), "PATH": os.defpath}, "shell": True, "start_new_session": True}
    with output.open("w") as log:
        job = subprocess.Popen(
            "/bin/bash -i ~/script", stdin=subprocess.DEVNULL, stdout=log, stderr=log, **node
        )
    try:
        wait_until(lambda: "training" in output.read_text(), "the job")
        subprocess.run(ours["run"], check=True, timeout=ours["timeout"], **node)
        assert checkpoint.read_text() == "whole"
        assert job.wait(timeout=30) == 0
        assert "went on" not in output.read_text()
    finally:
        if job.poll() is None:
            os.killpg(job.pid, 9)


def test_on_slurm_the_hook_runs_itself_on_the_other_nodes(tmp_path):
    """This `srun` stands in for a second node, by running its command in another home."""
    other = tmp_path / "other"
    other.mkdir()
    (tmp_path / ".sky").mkdir()
    (tmp_path / ".sky/python_path").write_text(sys.executable)
    (tmp_path / f".gpuplatform-run-{gethostname()}").write_text("2 0\n")
    srun = tmp_path / "srun"
    srun.write_text(f'#!/bin/sh\necho "$3 $4 $SLURM_NNODES" > ~/asked; shift 5; HOME={other} "$@"\n')
    srun.chmod(0o755)
    step = {"SLURM_JOB_ID": "7", "SLURM_NNODES": "1", "HOME": str(tmp_path)}
    subprocess.run(hook(5)["run"], shell=True, check=True, env=step | {"PATH": f"{tmp_path}:{os.defpath}"})
    assert (tmp_path / "asked").read_text().split() == ["--jobid=7", "--nodes=2"]
    assert (other / f".gpuplatform-stop-{gethostname()}-saved").is_dir()
