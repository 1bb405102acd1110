"""All tests here share one platform, one SkyPilot server and its 8 GPUs.

Use names of your own, and leave nothing running. A job takes minutes, so those of a usual run all start
before the first test. Two cores carry no more at once: a thorough test starts its jobs when its turn comes.
"""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.utils.module_loading import import_string

from tests.jobs.backends import contract
from tests.real_skypilot.specs import (
    FINDS_THE_FILE,
    LEAVES_A_FILE,
    NAMELESS,
    PIPELINE,
    SPEECH_TEAM,
    speech_spec,
)
from tests.support.fake_backend import spec_text
from tests.support.follow import Followed, patiently
from tests.support.gpus import NVIDIA_SMI
from tests.support.needs import program, unavailable
from tests.support.skypilot import ORGANISATION, USD_PER_GPU_HOUR, Rig
from tests.support.stack import Stack

# In this order, as bad_setup kills the worker, which must not be launching another job just then.
STARTED_EARLY = ("bad_setup", "bad_run", "pipeline_launch", "idle_job", "cluster_launch")
# Holds a worker at the moment when SkyPilot has the launch and we have not yet noted that.
STALL = """
CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(3600); RETURN NEW; END';
CREATE TRIGGER stall BEFORE UPDATE ON jobs_job FOR EACH ROW
WHEN (NEW.name = 'bad-setup' AND NEW.request_id <> OLD.request_id) EXECUTE FUNCTION stall();
"""
STALLED = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'"


@pytest.fixture(scope="package")
def sky_stack():
    """With ORGANISATION applied. Jobs and the SkyPilot server reach it at its own `url`."""
    if os.geteuid() != 0:
        unavailable("needs root, for the namespaces of the SkyPilot rig")
    for name in ("sbatch", "munge", "ssh-keygen", "rsync", "socat", "nc", "ip", "curl", "unshare"):
        program(name)
    rig = Rig()
    try:
        with Stack(env={"SKYPILOT_API_SERVER_ENDPOINT": rig.endpoint}, port=rig.policy_port) as stack:
            stack.rig = rig
            stack.apply(ORGANISATION.format(rate=USD_PER_GPU_HOUR, shared=rig.shared))
            stack.manage("sky_policy", rig.server_modules, "--url", stack.url)
            rig.configure(admin_policy="gpuplatform_policy.Policy")
            rig.add_plugin("gpuplatform_policy.Plugin")
            rig.start()
            rig.add_program("nvidia-smi", NVIDIA_SMI)
            yield stack
    finally:
        rig.close()


@pytest.fixture(scope="package")
def sky_rig(sky_stack):
    return sky_stack.rig


@pytest.fixture
def sky_backend(sky_rig, settings):
    """The real backend in this process, beside the stack's own workers."""
    settings.SKYPILOT_API_SERVER_ENDPOINT = sky_rig.endpoint
    return import_string(settings.JOB_BACKENDS["skypilot"])()


@pytest.fixture(scope="package", autouse=True)
def start_jobs_early(request):
    wanted = {name for item in request.session.items for name in item.fixturenames}
    for name in STARTED_EARLY:
        if name in wanted:
            request.getfixturevalue(name)


@pytest.fixture(scope="package")
def search_api(sky_stack):
    return sky_stack.api("eng1")


@pytest.fixture(scope="package")
def speech_api(sky_stack):
    sky_stack.apply(SPEECH_TEAM)
    return sky_stack.api("eng6")


@pytest.fixture(scope="package")
def bad_run(sky_stack, search_api):
    spec = spec_text(contract.PRINTS_AND_FAILS, name="bad-run", more=LEAVES_A_FILE)
    return Followed.submit(sky_stack, search_api, spec, files={"note.txt": b"left by the first job\n"})


@pytest.fixture(scope="package")
def bad_setup(request, sky_stack, search_api):
    """Its worker is killed in mid-launch."""
    sky_stack.sql(STALL)
    try:
        job = Followed.submit(sky_stack, search_api, spec_text(name="bad-setup", more=FINDS_THE_FILE))
        patiently(lambda: sky_stack.sql(STALLED), "the launch to be sent")
        os.kill(sky_stack.pid_of("worker"), signal.SIGKILL)
    finally:
        sky_stack.sql(f"SELECT pg_terminate_backend(pid) FROM ({STALLED}) AS stalled")
        sky_stack.sql("DROP FUNCTION stall CASCADE")
    request.getfixturevalue("bad_run")  # which leaves the file that this job waits for
    return job


@pytest.fixture(scope="package")
def pipeline_launch(sky_rig):
    with ThreadPoolExecutor() as pool:
        yield pool.submit(sky_rig.sky, "jobs", "launch", "-y", "-d", "task.yaml", task=PIPELINE)


@pytest.fixture(scope="package")
def idle_job(sky_stack, speech_api):
    return Followed.submit(sky_stack, speech_api, speech_spec("dozing", 2))


@pytest.fixture(scope="package")
def cluster_launch(sky_rig):
    with ThreadPoolExecutor() as pool:
        command = ["launch", "-y", "-d", "-c", "by-hand", "task.yaml"]
        yield pool.submit(sky_rig.sky, *command, user="eng2", task=NAMELESS)
