"""The real sampler on real SkyPilot, with a stand-in nvidia-smi."""

from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.real_skypilot.specs import speech_spec
from tests.support.browser import sign_in
from tests.support.follow import Followed, patiently
from tests.support.organisation import PASSWORD
from tests.support.skypilot import USD_PER_GPU_HOUR

pytestmark = pytest.mark.skypilot


@pytest.fixture(scope="module")
def jobs(sky_stack, sky_rig, speech_api):
    """A cluster left behind, a busy job and an idle dev environment."""
    with ThreadPoolExecutor() as pool:
        task = speech_spec("left-behind", 0, run="echo finished")
        launch = pool.submit(
            sky_rig.sky, "launch", "-y", "-c", "left-behind", "task.yaml", user="eng6", task=task
        )
        notebook = speech_spec("notebook", 0, "echo ready", ", dev: 'true'")
        yield SimpleNamespace(
            api=speech_api,
            launch=launch,
            busy=Followed.submit(sky_stack, speech_api, speech_spec("training", 91)),
            dev=Followed.submit(sky_stack, speech_api, notebook),
        )
    listed = speech_api.get("/api/v1/jobs/").json()["results"]
    left = [Followed(sky_stack, speech_api, job["id"]) for job in listed]
    for job in left:
        job.cancel()
    for job in left:
        job.until(lambda job: job["ended_at"], "its GPU to be free for the next test")


@pytest.mark.browser
def test_an_idle_job_is_warned_and_stopped_and_its_page_shows_why(sky_stack, sky_rig, idle_job, page):
    assert idle_job.reaches("cancelled")["stop_reason"] == "idle"
    assert sky_rig.allocations("dozing") == {}
    idle_job.assert_billed(USD_PER_GPU_HOUR, "speech/tts")

    sky_stack.set_password("eng6", PASSWORD)
    sign_in(page, sky_stack.url, "eng6", PASSWORD)
    page.goto(f"{sky_stack.url}/jobs/{idle_job.id}/")
    expect(page.locator("#job-sentence")).to_contain_text("Stopped as idle")
    expect(page.locator("main")).to_contain_text("Warned as idle")
    # One row: the other seven GPUs of the node are not this job's.
    expect(page.locator("#utilisation .evidence tbody tr")).to_contain_text(["2.0%"])
    expect(page.locator("#utilisation .evidence tbody tr")).to_have_count(1)


@pytest.mark.thorough
def test_a_cluster_from_sky_launch_that_sits_idle_after_its_run_is_stopped(sky_stack, sky_rig, jobs):
    assert "finished" in jobs.launch.result().stdout
    cluster = Followed.discovered(sky_stack, jobs.api, "left-behind")

    def is_held():
        watch = jobs.api.get(f"/api/v1/reaper/idle/{cluster.id}/").json()
        return "has not reached its owner" in watch.get("spared", "")

    patiently(is_held, "its stop to be held, as nobody has read the warning")
    sky_stack.sql("UPDATE notifications_inboxitem SET read_at = now() RETURNING id")
    assert cluster.reaches("cancelled")["stop_reason"] == "idle"
    assert sky_rig.allocations("left-behind") == {}
    cluster.assert_billed(USD_PER_GPU_HOUR, "speech/tts")


@pytest.mark.thorough
def test_a_busy_job_and_an_idle_dev_environment_beside_them_survive(jobs):
    def judged(job, condition):
        def watch():
            found = jobs.api.get(f"/api/v1/reaper/idle/{job.id}/").json()
            return found.get("condition") == condition and found

        return patiently(watch, f"job {job.id} to be found {condition}")

    busy, dev = judged(jobs.busy, "busy"), judged(jobs.dev, "idle")
    assert (busy["mean_utilization"], busy["warned_at"]) == (91, None)
    assert (dev["spared"], dev["warned_at"]) == ("Dev environment", None)
    assert jobs.busy.get()["state"] == jobs.dev.get()["state"] == "running"


@pytest.mark.thorough
def test_on_slurm_the_sampler_is_one_step_that_outlives_the_run(sky_rig, jobs):
    (allocation,) = sky_rig.allocations("notebook")
    steps = sky_rig.inside("squeue", "--steps", "--noheader", "--format=%j", f"--jobs={allocation}").split()
    assert steps.count("gpuplatform-sampler") == 1
