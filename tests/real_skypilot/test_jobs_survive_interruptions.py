"""One long job is preempted and outlives a restart of SkyPilot. Others wait or are stopped beside it."""

import re
import time
from datetime import timedelta
from decimal import Decimal
from types import SimpleNamespace

import pytest
from django.utils import timezone

from jobs.catalog.placement import Placement
from tests.jobs.backends import contract
from tests.support.fake_backend import spec_text
from tests.support.follow import Followed, patiently
from tests.support.skypilot import USD_PER_GPU_HOUR

pytestmark = [pytest.mark.skypilot, pytest.mark.thorough]

RUN = """\
echo >> {shared}/runs
echo "run number $(wc -l < {shared}/runs)"
until [ -e {shared}/may-end ]; do echo "alive at $(date +%s)"; sleep 1; done
echo "the end"
"""
SETUP = "setup_once: true\nsetup: echo 'set up' | tee -a {shared}/setups\n"


@pytest.fixture(scope="module", autouse=True)
def long_job(sky_stack, search_api):
    shared = sky_stack.rig.shared
    spec = spec_text(RUN.format(shared=shared), name="long", more=SETUP.format(shared=shared))
    yield Followed.submit(sky_stack, search_api, spec)
    (shared / "may-end").touch()


@pytest.fixture(scope="module")
def story(sky_stack, sky_rig, search_api, long_job):
    long_job.reaches("running")
    too_big = Followed.submit(
        sky_stack, search_api, spec_text(name="too-big", resources="{accelerators: 'H100:8'}")
    )
    patiently((sky_rig.shared / "runs").exists, "the run")  # Reading its log would be watching it.
    began = time.time()
    patiently(lambda: "PENDING" in sky_rig.allocations("too-big").values(), "a place in Slurm's queue")
    waiting = too_big.until(lambda job: "pending" in job["reason"], "the reason for the wait")
    too_big.cancel()
    patiently(lambda: time.time() - began > 30, "output that is older than what may be lost")

    # With the partition closed, the recovery has to wait in Slurm's queue.
    sky_rig.inside("scontrol", "update", "PartitionName=gpu", "State=DOWN")
    try:
        sky_rig.scancel("long")
        preempted_at = time.time()
        too_big.reaches("cancelled")
        left_of_too_big = sky_rig.allocations("too-big")
        patiently(lambda: "PENDING" in sky_rig.allocations("long").values(), "the recovery to queue")
        queued_at = timezone.now()
        long_job.reaches("recovering")
        patiently(lambda: timezone.now() - queued_at > timedelta(seconds=5), "a wait that would show")
        was_watched = sky_stack.sql("SELECT watched_at FROM jobs_log WHERE job_id = %s", [long_job.id])
        log_in_the_gap = search_api.get(f"{long_job.path}logs/").text
    finally:
        reopened_at = timezone.now()
        sky_rig.inside("scontrol", "update", "PartitionName=gpu", "State=UP")
    long_job.prints("run number 2")

    sky_rig.restart_server()
    after_restart = long_job.get()
    (sky_rig.shared / "may-end").touch()
    long_job.reaches("succeeded")
    return SimpleNamespace(**locals())


def test_the_backend_keeps_the_contract_for_a_stop(sky_backend, sky_rig):
    labels = {"showback_cost_owner_ref": "search/ranking"}
    task = {"resources": {"accelerators": "H100:1", "labels": labels}, "run": contract.RUNS_FOR_EVER}
    ref = contract.start(sky_backend, Placement("slurm"), task)
    contract.check_a_stop(sky_backend, ref)
    assert sky_rig.allocations(ref.name) == {}


def test_a_cancel_while_provisioning_ends_only_after_the_teardown_and_costs_nothing(story):
    assert story.waiting["state"] == "provisioning"
    assert story.left_of_too_big == {}
    job = story.too_big.get()
    assert (job["stop_reason"], job["attempts"]) == ("user", [])
    assert Decimal(story.too_big.cost_record()["total_usd"]) == 0


def test_a_preemption_is_billed_as_two_attempts_and_not_for_the_gap(story):
    (_, first_end), (second_start, _) = story.long_job.stretches()
    assert first_end <= story.queued_at
    assert second_start >= story.reopened_at.replace(microsecond=0)
    assert [attempt["estimated"] for attempt in story.long_job.get()["attempts"]] == [True, False]
    story.long_job.assert_billed(USD_PER_GPU_HOUR)


def test_setup_once_is_not_run_again_after_a_preemption(story):
    assert (story.sky_rig.shared / "setups").read_text() == "set up\n"


def test_the_log_has_each_line_of_both_attempts_once(story):
    log = story.long_job.whole_log()
    lines = ["run number 1", "SkyPilot started the job again", "run number 2", "the end"]
    assert [log.count(line) for line in lines] == [1, 1, 1, 1]
    assert sorted(lines, key=log.index) == lines
    assert len(log.splitlines()) == len(set(log.splitlines()))
    assert "gpuplatform keeps" not in log


def test_an_unwatched_job_keeps_what_it_printed_until_15_seconds_before_a_preemption(story):
    assert story.was_watched == [(None,)]
    assert story.log_in_the_gap.startswith("(long) set up\n(long) run number 1\n")
    last_printed = int(re.findall(r"alive at (\d+)", story.log_in_the_gap)[-1])
    assert story.preempted_at - last_printed <= 15
    assert story.long_job.whole_log().startswith(story.log_in_the_gap)


def test_a_restart_of_the_skypilot_server_loses_no_job(story):
    assert story.after_restart["state"] in ("running", "recovering")
    assert story.long_job.get()["exit_code"] == 0
    assert (story.sky_rig.shared / "runs").read_text() == "\n\n"
