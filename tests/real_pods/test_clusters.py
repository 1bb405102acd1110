"""Clusters that take themselves down, and shells."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.real_pods.specs import USD_PER_GPU_HOUR, task
from tests.support.follow import Followed

pytestmark = [pytest.mark.skypilot, pytest.mark.thorough]


def test_sky_launch_down_ends_its_pods_and_its_cost_and_reads_as_its_run_did(rig, platform, api):
    tasks = {"good": task("good", "num_nodes: 2\nrun: sleep 20"), "bad": task("bad", "run: sleep 40; exit 3")}
    with ThreadPoolExecutor() as pool:
        command = ["launch", "-y", "-d", "--down", "task.yaml", "-c"]
        list(pool.map(lambda name: rig.sky(*command, name, task=tasks[name]), tasks))
    assert {pod["spec"]["serviceAccountName"] for pod in rig.pods().values()} == {"gpuplatform-job"}
    good, bad = (Followed.discovered(platform, api, name) for name in tasks)

    good.reaches("succeeded")
    assert "Its commands failed" in bad.reaches("failed")["reason"]
    assert rig.pods() == {}
    assert not platform.sql(
        "SELECT 1 FROM jobs_jobevent WHERE job_id = %s AND state = 'recovering'", [good.id]
    )
    good.assert_billed("7.20")
    bad.assert_billed(USD_PER_GPU_HOUR)


def test_a_dev_shell_shares_the_caches_and_not_its_sign_in(rig, platform, api):
    # As an image that runs as root would leave it.
    (rig.caches[1] / "datasets").mkdir(mode=0o755)
    dev = Followed.submit(platform, api, task("workbench", "run: echo ready", labels=", dev: 'true'"))
    try:
        dev.prints("ready")
        (pod,) = rig.pods()
        script = 'touch "$UV_CACHE_DIR/from-a-shell" "$HF_DATASETS_CACHE/from-a-shell"; env'
        shell = rig.kubectl("exec", pod, "--", "bash", "--login", "-i", "-c", script)
    finally:
        dev.cancel()
        dev.reaches("cancelled")
    assert (rig.caches[0] / "from-a-shell").exists()
    assert (rig.caches[1] / "datasets/from-a-shell").exists()
    # Hugging Face keeps a sign-in in HF_HOME, which is in the user's own home unless it is set.
    assert dict(re.findall(r"^(HF_\w+)=(.*)", shell, re.MULTILINE)) == {
        "HF_HUB_CACHE": "/mnt/huggingface-cache/hub",
        "HF_DATASETS_CACHE": "/mnt/huggingface-cache/datasets",
    }
