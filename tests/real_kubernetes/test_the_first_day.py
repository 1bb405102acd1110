"""Warn mode, workspaces and `doctor`. Each test leaves the shared servers as it found them."""

import json
import os
import signal
from contextlib import contextmanager

import pytest
import yaml

from tests.support.fake_backend import spec_text
from tests.support.kueue import task
from tests.support.stack import wait_until

pytestmark = pytest.mark.kubernetes

UNLABELLED = task({"labels": {}, "infra": "k8s/nebius"})


def doctor(platform, *names):
    return " ".join(platform.manage("doctor", *names, check=False).stdout.split())


def apply_manifests(cluster, platform):
    cluster.kubectl("apply", "-f", "-", input=platform.manage("kueue_manifests", "nebius-h200").stdout)


def switch(platform, mode):
    platform.apply(f"sky_launch: {{mode: {mode}}}")
    known = "SELECT known_mode FROM sky_launch_serversetup"
    wait_until(lambda: platform.sql(known) == [(mode,)], f"SkyPilot to know the mode {mode}", interval=1)


def dry_run(skypilot, given):
    file = skypilot.directory / "task.yaml"
    file.write_text(yaml.safe_dump(given))
    return skypilot.sky("launch", "--yes", "--dryrun", file)


@contextmanager
def outage(skypilot):
    """The policy's file names a port on which nothing listens in the server's own network."""
    file = skypilot.directory / "policy/gpuplatform_policy.json"
    before = file.read_text()
    file.write_text(json.dumps(json.loads(before) | {"url": f"http://127.0.0.1:{skypilot.port}/"}))
    try:
        yield
    finally:
        file.write_text(before)


@pytest.fixture
def warn_mode(cluster, platform, skypilot):
    switch(platform, "warn")
    yield
    switch(platform, "enforce")
    apply_manifests(cluster, platform)


@pytest.mark.usefixtures("warn_mode")
def test_warn_mode_lets_launches_through_also_in_an_outage_and_until_the_switch(cluster, platform, skypilot):
    platform.manage("kueue_manifests", "nebius-h200")
    assert "must be applied" in doctor(platform, "kubernetes"), "printing them is not enough"
    apply_manifests(cluster, platform)
    assert "must be applied" not in doctor(platform, "kubernetes")

    warned = dry_run(skypilot, UNLABELLED)
    assert warned.returncode == 0, warned.stdout
    assert "it will be refused" in warned.stdout
    assert "names no cost owner" in warned.stdout
    assert "Your SkyPilot config" not in warned.stdout
    outcomes = skypilot.launch_all({"unready": {"task": UNLABELLED}, "ready": {"task": task()}})
    assert "kueue.x-k8s.io/queue-name" not in outcomes["unready"]["pod"]["metadata"]["labels"]
    assert outcomes["ready"]["pod"]["metadata"]["labels"]["kueue.x-k8s.io/queue-name"] == "team-search"
    assert platform.sql("SELECT username, launches, refusals FROM sky_launch_readiness") == [("eng1", 2, 1)]

    with outage(skypilot):
        unchecked = skypilot.launch_all({"unchecked": {"task": task({"infra": "k8s/main"})}})["unchecked"]
        assert "pod" in unchecked, unchecked
        assert unchecked["pod"]["metadata"]["labels"]["showback_cost_owner_ref"] == "search__ranking"
        switch(platform, "enforce")
        assert "could not check this launch" in dry_run(skypilot, task()).stdout


@pytest.mark.thorough
@pytest.mark.usefixtures("warn_mode")
def test_warn_mode_outlasts_a_restart_of_skypilot_in_an_outage(skypilot):
    with outage(skypilot):
        server = skypilot.processes.pop()
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()
        (skypilot.directory / "skypilot.sock").unlink(missing_ok=True)
        skypilot._run(server.args)
        wait_until(skypilot._is_ready, "the SkyPilot server", interval=1)
        unchecked = dry_run(skypilot, UNLABELLED)
    assert unchecked.returncode == 0, unchecked.stdout
    assert "goes through unchecked" in unchecked.stdout


@pytest.mark.usefixtures("skypilot")
def test_doctor_finds_a_missing_claim_a_missing_workspace_and_a_separate_controller(platform):
    platform.apply(
        "teams: [{name: vision, workspace: typo}]\nclusters: [{name: main, caches: {uv: 'volume://absent'}}]"
    )
    found = doctor(platform, "skypilot")
    platform.apply("teams: [{name: vision, workspace: ''}]\nclusters: [{name: main, caches: {}}]")
    assert "ok skypilot The cache claim uv-cache in nebius on nebius-h200 is Bound and ReadWriteMany" in found
    assert "FAILED skypilot The cache claim absent in main on main does not exist" in found
    assert "FAILED skypilot Team vision's workspace typo is missing" in found
    assert "Replicas of sky serve are not billed" in found
    assert found.count("FAILED") + found.count("warning") == 3, found


@pytest.mark.thorough
def test_jobs_run_in_a_workspace_on_the_sites_that_it_allows(cluster, platform, skypilot):
    platform.apply("teams: [{name: search, workspace: research}]")
    try:
        assert "Team search's workspace research allows main." in doctor(platform, "skypilot")
        api, spec = platform.api("eng1"), spec_text(name="research", resources="{accelerators: 'H200:2'}")
        job = f"/api/v1/jobs/{api.post('/api/v1/jobs/', json={'spec': spec}).json()['id']}/"

        def pods():
            return [pod["metadata"] for pod in cluster.list("pods") if "research-" in pod["metadata"]["name"]]

        (pod,) = wait_until(pods, "the job's Pod", timeout=300, interval=2)
    finally:
        platform.apply("teams: [{name: search, workspace: ''}]")
    assert pod["namespace"] == "main"
    listed = skypilot.sky("jobs", "queue", "--all-users", "--output", "json").stdout
    assert '"workspace": "w1"' in listed
    assert api.post(f"{job}cancel/").ok
    wait_until(lambda: api.get(job).json()["state"] == "cancelled", "the cancel", timeout=300, interval=2)

    own = skypilot.launch_all({"own": {"task": task(), "config": {"active_workspace": "research"}}})["own"]
    assert "pod" in own, own
    assert own["pod"]["metadata"]["namespace"] == "main"
