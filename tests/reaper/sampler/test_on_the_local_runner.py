"""The real sampler in real jobs, reporting over HTTP, with a stand-in nvidia-smi."""

import os

import psutil
import pytest

from jobs import lifecycle
from jobs.logs import store as logs
from jobs.models import Job, Kind
from jobs.states import State, StopReason
from reaper.models import ReadingBlock, ReaperSettings
from reaper.sampler.tokens import VARIABLE
from reaper.sweep.sweeper import sweep
from tests.support.fake_backend import launched, work
from tests.support.gpus import NVIDIA_SMI, watch_of
from tests.support.needs import program
from tests.support.organisation import make_organisation
from tests.support.stack import wait_until


@pytest.fixture
def org(live_server, settings, transactional_db):
    program("curl")
    settings.PUBLIC_URL = live_server.url
    yield make_organisation()
    for job in Job.objects.live():
        lifecycle.request_stop(job, StopReason.USER)
    wait_until(lambda: work() or not Job.objects.live().exists(), "the jobs to end")


@pytest.fixture
def nvidia_smi(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    file = tmp_path / "nvidia-smi"
    file.write_text(NVIDIA_SMI)
    file.chmod(0o755)
    return file


def samplers(url):
    """Those that run, by their process group."""
    found = set()
    for process in psutil.process_iter(["cmdline"]):
        try:
            if "sample ()" in " ".join(process.info["cmdline"] or []) and url in process.environ()["url"]:
                found.add(os.getpgid(process.pid))
        except (psutil.Error, KeyError, OSError):
            continue
    return found


def test_an_idle_job_is_stopped_and_a_busy_one_beside_it_is_not(org, nvidia_smi, client, settings):
    ReaperSettings.objects.create(id=1, window_minutes=0.1, grace_minutes=0.02, startup_minutes=0)
    idle = launched(org.engineer, run="sleep 600", more="envs: {GPU_USE: 3}\n")
    busy = launched(org.engineer, run="sleep 600", more="envs: {GPU_USE: 88}\n")
    wait_until(lambda: work(idle, busy) or sweep() or not idle.is_live, "the stop", interval=0.5)

    assert (idle.state, idle.stop_reason, busy.state) == (State.CANCELLED, "idle", State.RUNNING)
    assert idle.attempts.get().ended_at is not None
    wait_until(lambda: sweep() or watch_of(busy).mean == 88, "the busy job's readings", interval=0.5)
    wait_until(lambda: len(samplers(settings.PUBLIC_URL)) == 1, "one sampler for the one job")
    client.force_login(org.engineer)
    panel = client.get(f"/reaper/jobs/{idle.pk}/panel/").text
    assert "Stopped as idle by the reaper" in panel
    assert "10.0 of 80 GiB" in " ".join(panel.split())
    assert '<td class="nowrap">GPU 0</td><td class="num">3.0%</td>' in panel


def test_it_goes_on_after_run_while_the_machine_is_held(org, nvidia_smi):
    ReaperSettings.objects.create(id=1, window_minutes=0.1)
    job = launched(org.engineer, run="echo done", owner="search/ranking, dev: 'true'")
    assert job.kind == Kind.CLUSTER
    wait_until(lambda: work(job) or "done" in "".join(logs.whole(job)), "the end of run")

    def size():
        return sum(len(block.frames) for block in ReadingBlock.objects.filter(job=job))

    so_far = size()
    wait_until(lambda: size() >= so_far + 8, "two more reports")


@pytest.mark.parametrize("stand_in", ["sleep 600", "echo NVML failed >&2; exit 9"])
def test_it_never_fails_a_job_holds_it_open_or_shows_in_it(org, nvidia_smi, settings, stand_in):
    nvidia_smi.write_text(f"#!/bin/sh\n{stand_in}\n")
    job = launched(org.engineer, run=f'set -eu\nwait\necho "[${{{VARIABLE}-}}${{url-}}]"')
    wait_until(lambda: work(job) or logs.is_complete(job), "the job's end")
    assert (job.state, "".join(logs.whole(job))) == (State.SUCCEEDED, "(train) []\n")
    assert samplers(settings.PUBLIC_URL) == set()
