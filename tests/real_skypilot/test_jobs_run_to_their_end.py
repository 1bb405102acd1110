"""Three jobs side by side: one succeeds from the browser, one fails in its run and one in its setup."""

import os
import signal
from decimal import Decimal

import pytest

from jobs.catalog.placement import Placement
from tests.jobs.backends import contract
from tests.support.fake_backend import spec_text
from tests.support.follow import Followed, patiently
from tests.support.main_path import walk_the_main_path
from tests.support.skypilot import USD_PER_GPU_HOUR

pytestmark = pytest.mark.skypilot

LEAVES_A_FILE = """
envs: {API_KEY: a-key-that-must-stay-secret}
file_mounts: {~/note.txt: note.txt}
setup: |
  echo "the key is $API_KEY"
  cp ~/note.txt /mnt/huggingface-cache/note.txt
"""
FINDS_THE_FILE = """
setup: |
  until [ -s "$HF_HOME/note.txt" ]; do sleep 1; done
  cat "$HF_HOME/note.txt"
  exit 7
"""
# Holds a worker at the moment when SkyPilot has the launch and we have not yet noted that.
STALL = """
CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(3600); RETURN NEW; END';
CREATE TRIGGER stall BEFORE UPDATE ON jobs_job FOR EACH ROW
WHEN (NEW.name = 'bad-setup' AND NEW.request_id <> OLD.request_id) EXECUTE FUNCTION stall();
"""
STALLED = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'"


@pytest.fixture(scope="module")
def api(sky_stack):
    return sky_stack.api("eng1")


@pytest.fixture(scope="module")
def bad_setup(sky_stack, api):
    """Its worker is killed in mid-launch."""
    sky_stack.sql(STALL)
    try:
        job = Followed.submit(sky_stack, api, spec_text(name="bad-setup", more=FINDS_THE_FILE))
        patiently(lambda: sky_stack.sql(STALLED), "the launch to be sent")
        os.kill(sky_stack.pid_of("worker"), signal.SIGKILL)
    finally:
        sky_stack.sql(f"SELECT pg_terminate_backend(pid) FROM ({STALLED}) AS stalled")
        sky_stack.sql("DROP FUNCTION stall CASCADE")
    return job


@pytest.fixture(scope="module", autouse=True)
def bad_run(sky_stack, api, bad_setup):
    spec = spec_text(contract.PRINTS_AND_FAILS, name="bad-run", more=LEAVES_A_FILE)
    return Followed.submit(sky_stack, api, spec, files={"note.txt": b"left by the first job\n"})


@pytest.mark.browser
def test_a_spec_typed_in_the_browser_runs_and_becomes_its_teams_spend(sky_stack, page):
    sky_stack.set_password("eng1", "a password for the browser")
    walk_the_main_path(
        page,
        sky_stack,
        login=("eng1", "a password for the browser"),
        cost_owner="search/ranking",
        usd_per_gpu_hour=USD_PER_GPU_HOUR,
        shared=sky_stack.rig.shared,
    )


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
