"""Other tests' jobs may come and go meanwhile, so the figures are compared until they stand still."""

import re

import pytest

from tests.support.follow import patiently

pytestmark = pytest.mark.skypilot


def test_gpus_that_sbatch_holds_are_not_free(sky_rig, search_api):
    def agrees():
        asked = "tres-per-node:60,tres-per-job:60"
        running = sky_rig.inside("squeue", "-h", "-t", "running,completing", "-O", asked)
        held = sum(int(count) for count in re.findall(r"gpu\S*:(\d+)(?!\S)", running))
        (row,) = search_api.get("/api/v1/capacity/").json()["results"]
        figures = [row[name] for name in ("cluster", "accelerator", "total", "held", "free", "held_outside")]
        return figures == ["lab", "H100", 8, held, 8 - held, 2]

    options = ["--mem=1G", "--output=/dev/null", "--chdir=/"]
    # SkyPilot alone does not see the second job's GPU.
    jobs = {"outside-gres": "--gres=gpu:H100:1", "outside-gpus": "--gpus=1"}
    for name, gpus in jobs.items():
        sky_rig.inside("sbatch", f"--job-name={name}", gpus, *options, "--wrap=sleep 900")
    try:
        patiently(lambda: [*sky_rig.allocations("outside").values()] == ["RUNNING"] * 2, "both to run")
        patiently(agrees, "the capacity to agree with squeue")
    finally:
        for name in jobs:
            sky_rig.scancel(name)
