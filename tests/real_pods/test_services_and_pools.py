import pytest

from tests.real_pods.specs import USD_PER_GPU_HOUR, task
from tests.support.follow import Followed, patiently

pytestmark = [pytest.mark.skypilot, pytest.mark.thorough, pytest.mark.usefixtures("metrics")]

SERVICE = "service: {readiness_probe: /, replicas: 1}\nrun: python3 -m http.server 8080"


def test_a_replica_and_a_pool_worker_are_listed_billed_and_measured(rig, platform, api):
    def measured(job, condition):
        def watch():
            found = api.get(f"/api/v1/reaper/idle/{job.id}/").json()
            return found.get("condition") == condition and found

        return patiently(watch, f"job {job.id} to be found {condition}")

    try:
        rig.sky(
            "serve",
            "up",
            "-y",
            "-n",
            "chat",
            "task.yaml",
            task=task("chat", SERVICE, resources="ports: 8080"),
        )
        rig.sky(
            "jobs", "pool", "apply", "-y", "-p", "idle", "task.yaml", task=task("idle", "pool: {workers: 1}")
        )
        replica, worker = (Followed.discovered(platform, api, name) for name in ("chat-1", "idle-1"))
        measured(replica, "busy")
        assert "SkyPilot would replace it" in measured(worker, "idle")["spared"]
        for job in (replica, worker):
            shown = job.get()
            assert (shown["state"], shown["user"], shown["cost_owner"]) == (
                "running",
                "eng1",
                "search/ranking",
            )
            assert job.cost_so_far() > 0
    finally:
        rig.sky("serve", "down", "-y", "chat", check=False)
        rig.sky("jobs", "pool", "down", "-y", "idle", check=False)
    for job in (replica, worker):
        job.reaches("cancelled")
        job.assert_billed(USD_PER_GPU_HOUR)
