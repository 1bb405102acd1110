"""Other tests' jobs may come and go meanwhile, so the figures are compared until they stand still."""

import re

import pytest

from tests.support.follow import patiently

pytestmark = pytest.mark.skypilot


def test_gpus_that_sbatch_holds_are_not_free(sky_rig, search_api):
    def agrees():
        running = sky_rig.inside("squeue", "-h", "-t", "running,completing", "-o", "%b")
        held = sum(int(count) for count in re.findall(r"gpu\S*:(\d+)$", running, re.MULTILINE))
        (row,) = search_api.get("/api/v1/capacity/").json()["results"]
        figures = [row[name] for name in ("cluster", "accelerator", "total", "held", "free", "held_outside")]
        return figures == ["lab", "H100", 8, held, 8 - held, 2]

    options = ["--job-name=outside", "--gres=gpu:H100:2", "--mem=1G", "--output=/dev/null", "--chdir=/"]
    sky_rig.inside("sbatch", *options, "--wrap=sleep 900")
    try:
        patiently(lambda: "RUNNING" in sky_rig.allocations("outside").values(), "sbatch's job to run")
        patiently(agrees, "the capacity to agree with squeue")
    finally:
        sky_rig.scancel("outside")
