"""A dev environment from the API, and a cluster and a job from the real `sky`."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.real_skypilot.specs import NAMELESS
from tests.support.follow import Followed
from tests.support.skypilot import USD_PER_GPU_HOUR

pytestmark = pytest.mark.skypilot

DEV = """
name: workbench
labels: {showback_cost_owner_ref: search/ranking, dev: "true"}
resources: {accelerators: "H100:1"}
"""
AS_SSH_DOES = "cd ~root/.sky_clusters && HOME=~root SKY_CLUSTER_NAME=$(echo by-hand*) bash -i -c env"
UNLABELLED = "resources: {accelerators: 'H100:1'}\nrun: echo never\n"


@pytest.fixture(scope="module")
def dev(sky_stack):
    job = Followed.submit(sky_stack, sky_stack.api("eng1"), DEV)
    yield job
    job.cancel()


@pytest.fixture(scope="module")
def jobs_launch(sky_rig):
    with ThreadPoolExecutor() as pool:
        yield pool.submit(sky_rig.sky, "jobs", "launch", "-y", "-d", "task.yaml", user="eng2", task=NAMELESS)


@pytest.mark.parametrize("command", [["launch"], ["jobs", "launch"]], ids=" ".join)
def test_sky_is_refused_without_the_label(sky_rig, command):
    result = sky_rig.sky(*command, "-y", "task.yaml", user="eng2", task=UNLABELLED, check=False)
    assert result.returncode != 0
    assert "set showback_cost_owner_ref to one of: vision/detection" in " ".join(result.stdout.split())


def test_sky_launch_runs_appears_is_stopped_from_here_and_is_billed(sky_stack, sky_rig, cluster_launch):
    cluster_launch.result()
    cluster = Followed.discovered(sky_stack, sky_stack.api("eng2"), "by-hand")
    job = cluster.reaches("running")
    assert (job["kind"], job["user"], job["team"]) == ("cluster", "eng2", "vision")
    cluster.prints("hello from sky")
    shell = sky_rig.inside("bash", "-c", AS_SSH_DOES).splitlines()
    assert f"HF_HUB_CACHE={sky_rig.shared}/caches/huggingface/hub" in shell
    assert not any(line.startswith("HF_HOME=") for line in shell)

    cluster.cancel()
    cluster.reaches("cancelled")
    assert sky_rig.allocations("by-hand") == {}
    cluster.assert_billed(USD_PER_GPU_HOUR, "vision/detection")


@pytest.mark.thorough
@pytest.mark.usefixtures("jobs_launch")  # which then runs meanwhile
def test_a_dev_environment_runs_a_command_and_ends_with_its_lifetime(sky_stack, sky_rig, dev):
    job = dev.until(lambda job: job["state"] == "running" and job["expires_at"], "the environment")
    assert (job["kind"], job["priority"]) == ("cluster", "interactive")
    name = dev.ref.name
    assert "the answer is 42" in sky_rig.sky("exec", name, "--", "echo the answer is $((6 * 7))").stdout

    sky_stack.apply("dev: {lifetime_hours: 0.01}")
    try:
        assert dev.reaches("cancelled")["stop_reason"] == "lifetime"
    finally:
        sky_stack.apply("dev: {lifetime_hours: 12}")
    assert sky_rig.allocations(name) == {}
    dev.assert_billed(USD_PER_GPU_HOUR)


@pytest.mark.thorough
def test_a_nameless_sky_jobs_launch_runs_appears_and_is_billed(sky_stack, jobs_launch):
    name = re.search(r"Launching managed job '([^']+)'", jobs_launch.result().stdout)[1]
    job = Followed.discovered(sky_stack, sky_stack.api("eng2"), name)
    assert job.reaches("succeeded")["kind"] == "managed"
    assert "hello from sky" in job.whole_log()
    job.assert_billed(USD_PER_GPU_HOUR, "vision/detection")
