"""Two jobs that conftest.py starts: one fails in its run, and one in its setup."""

import shlex
from decimal import Decimal

import pytest

from jobs.catalog.placement import Placement
from tests.jobs.backends import contract
from tests.support.skypilot import USD_PER_GPU_HOUR

pytestmark = pytest.mark.skypilot


def test_a_failing_run_shows_its_exit_code_and_is_billed(bad_run):
    job = bad_run.reaches("failed")
    assert job["exit_code"] == 3
    assert job["reason"] == "The run failed with exit code 3."
    bad_run.assert_billed(USD_PER_GPU_HOUR)


def test_the_log_is_the_jobs_own_output_with_secrets_masked(bad_run):
    key, *others = bad_run.whole_log().splitlines()
    assert "the key is " in key
    assert "must-stay-secret" not in key
    assert others == ["(bad-run) first line", "(bad-run) second line"]


def test_the_command_that_the_api_gives_prints_the_log(bad_run, sky_rig):
    shown = bad_run.reaches("failed")["skypilot"]
    assert shown["name"] == bad_run.ref.name
    # It exits with the job's failure.
    assert "second line" in sky_rig.sky(*shlex.split(shown["logs_command"])[1:], check=False).stdout


def test_the_backend_keeps_the_contract_for_a_failed_job(sky_backend, bad_run):
    bad_run.reaches("failed")
    asked = Placement("slurm", accelerator="H100", gpus_per_node=Decimal(1))
    contract.check_a_failed_job(sky_backend, bad_run.ref, asked)


def test_the_backend_keeps_the_contract_for_a_name_never_launched(sky_backend):
    contract.check_a_name_never_launched_is_absent(sky_backend)


def test_a_failing_setup_says_so_and_runs_nothing(bad_setup):
    assert bad_setup.reaches("failed")["reason"].startswith("The setup failed")
    assert "hello" not in bad_setup.whole_log()
    bad_setup.assert_billed(USD_PER_GPU_HOUR)


def test_a_second_job_finds_the_file_that_the_first_left_in_a_cache(bad_setup):
    assert "left by the first job" in bad_setup.whole_log()


def test_a_worker_killed_in_mid_launch_makes_one_job(bad_setup, sky_backend):
    bad_setup.reaches("failed")
    ref = bad_setup.ref
    assert ref.request_id == "", "the worker should have died before it noted the request"
    listed = sky_backend.server.call("/jobs/queue/v2", all_users=True, name_match=ref.name, fields=["job_id"])
    assert [str(job["job_id"]) for job in listed["jobs"]] == [ref.remote_id]


def test_no_machine_is_listed_twice(sky_stack, bad_run, bad_setup, idle_job):
    for job in (bad_run, bad_setup, idle_job):
        job.until(lambda job: job["attempts"], "a machine")
    assert sky_stack.sql("SELECT count(*) FROM jobs_attempt")[0][0] >= 3
    assert sky_stack.sql("SELECT key FROM jobs_attempt GROUP BY key HAVING count(*) > 1") == []
