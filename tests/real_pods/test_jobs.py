"""Managed jobs: on several Pods, idle, unable to start, and at a limit."""

from datetime import UTC, datetime
from decimal import Decimal

import pytest
import yaml

from tests.jobs.limits.support import trainer
from tests.real_pods.specs import USD_PER_GPU_HOUR, task
from tests.support.dcgm_exporter import BUSY_PERCENT
from tests.support.follow import Followed, patiently

pytestmark = [pytest.mark.skypilot, pytest.mark.thorough]

UNTIL_TOLD = 'run: echo began; until [ -e "$HF_HOME/{}" ]; do sleep 1; done'


def assert_costs_while_it_runs(job, gpus):
    """So far, it has cost each attempt's time at the price of all its GPUs."""

    def due():
        seconds = sum((datetime.now(UTC) - start).total_seconds() for start, _ in job.stretches())
        return Decimal(seconds) * gpus * Decimal(USD_PER_GPU_HOUR) / 3600

    def is_up_to_date():
        least, shown, most = due(), job.cost_so_far(), due()
        return least - Decimal("0.005") <= shown <= most + Decimal("0.005")

    patiently(is_up_to_date, "the ledger, which is posted in rounds, to have the whole cost")


def test_a_two_node_job_is_billed_for_both_while_it_runs(rig, platform, api):
    job = Followed.submit(platform, api, task("pair", f"num_nodes: 2\n{UNTIL_TOLD.format('pair')}"))
    try:
        job.prints("(worker1) began")
        assert (Decimal(job.reaches("running")["gpus"]), len(rig.pods("pair"))) == (2, 2)
        assert_costs_while_it_runs(job, gpus=2)
    finally:
        (rig.caches[1] / "pair").touch()
    job.reaches("succeeded")
    job.assert_billed("7.20")


def test_each_task_of_a_job_group_is_billed_while_they_run(rig, platform, api):
    members = [task(name, UNTIL_TOLD.format("group"), f"search/{name}") for name in ("ranking", "indexing")]
    group = "---".join(["name: group\nexecution: parallel\n", *members])
    rig.sky("jobs", "launch", "-y", "-d", "task.yaml", task=group)
    try:
        job = Followed.discovered(platform, api, "group")
        job.until(lambda job: [each["state"] for each in job["tasks"]] == ["running"] * 2, "both tasks")
        assert [end for _, end in job.stretches()] == [None, None]
        assert_costs_while_it_runs(job, gpus=1)
    finally:
        (rig.caches[1] / "group").touch()
    job.reaches("succeeded")
    records = job.cost_records()
    assert {record["cost_owner"] for record in records} == {"search/ranking", "search/indexing"}
    assert all(Decimal(record["total_usd"]) > 0 for record in records)


@pytest.mark.usefixtures("metrics")
def test_by_prometheus_the_idle_job_is_stopped_and_the_busy_one_lives(rig, platform, api):
    busy, idle = (Followed.submit(platform, api, task(name, "run: sleep 3600")) for name in ("busy", "idle"))

    def is_found_busy():
        platform.sql("UPDATE notifications_inboxitem SET read_at = now()")  # Nothing is stopped unwarned.
        watch = api.get(f"/api/v1/reaper/idle/{busy.id}/").json()
        return idle.get()["ended_at"] and watch.get("condition") == "busy" and watch

    try:
        watch = patiently(is_found_busy, "one to end and the other to be judged")
        assert (idle.get()["stop_reason"], rig.pods("idle")) == ("idle", {})
        assert (watch["mean_utilization"], watch["warned_at"]) == (BUSY_PERCENT, None)
        assert busy.get()["state"] == "running"
    finally:
        busy.cancel()
        busy.reaches("cancelled")


def test_a_job_whose_pod_cannot_start_shows_the_cause(rig, platform, api):
    job = Followed.submit(
        platform, api, task("broken", "run: 'true'", resources="image_id: docker:localhost:5000/busybox")
    )
    try:
        job.until(lambda job: "pod is still pending: StartError" in job["reason"], "the cause")
    finally:
        job.cancel()
        job.reaches("cancelled")


def test_at_its_limit_each_pod_of_a_job_saves_its_checkpoint(rig, platform, api):
    more = {"num_nodes": 2, "max_duration": "3m", "run": trainer("/mnt/huggingface-cache/checkpoint", 10)}
    job = Followed.submit(platform, api, task("timed", yaml.safe_dump(more)))
    assert job.reaches("cancelled")["stop_reason"] == "limit"
    assert (rig.caches[1] / "checkpoint").read_text() == "whole" * 2, job.whole_log()
