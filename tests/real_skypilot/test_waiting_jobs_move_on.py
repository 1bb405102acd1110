"""Three jobs wait at a cheap second cluster, whose injected settings have Slurm hold each allocation."""

import os
import signal
from types import SimpleNamespace

import pytest

from tests.support.fake_backend import spec_text
from tests.support.follow import Followed, patiently
from tests.support.skypilot import USD_PER_GPU_HOUR

pytestmark = [pytest.mark.skypilot, pytest.mark.thorough]

ANNEX = """
providers: [lab, annex]
placement: {{move_on_minutes: 0}}
clusters:
  - name: annex
    infra: slurm/annex
    usd_per_gpu_hour: {{H100: "1.80"}}
    caches: "{shared}/annex-caches"
    inject: {{config: {{slurm: {{sbatch_options: {{hold: true}}}}}}}}
"""
# Its cache tells at which site a run was.
RUN = """\
echo "$HF_HOME" >> {shared}/{name}.runs
echo "run number $(wc -l < {shared}/{name}.runs)"
until [ "$(wc -l < {shared}/{name}.runs)" -ge {runs} ]; do sleep 1; done
"""
# One holds a worker just before it queues a job again, and the other just before it sends a cancel.
STALLS = """
CREATE TABLE stalls AS SELECT unnest(ARRAY['jobs_job', 'moving_move']) AS name;
CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
  WHILE EXISTS (SELECT FROM stalls WHERE name = TG_TABLE_NAME) LOOP PERFORM pg_sleep(2); END LOOP;
  RETURN NEW;
END $$;
CREATE TRIGGER stall BEFORE UPDATE ON jobs_job FOR EACH ROW
WHEN (NEW.name = 'moves-to-the-lab' AND NEW.state = 'queued' AND starts_with(OLD.detail, 'Moving on'))
EXECUTE FUNCTION stall();
CREATE TRIGGER stall BEFORE UPDATE OF cancelled_at ON moving_move FOR EACH ROW
WHEN (starts_with(NEW.remote_name, 'granted') AND NEW.cancelled_at IS NOT NULL) EXECUTE FUNCTION stall();
"""
STALLED = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'"


@pytest.fixture(scope="module")
def annex(sky_stack, sky_rig):
    with sky_rig.second_cluster("annex"):
        sky_stack.apply(ANNEX.format(shared=sky_rig.shared))
        sky_stack.sql(STALLS)
        try:
            yield
        finally:
            sky_stack.sql("DELETE FROM stalls")
            sky_stack.sql("DROP FUNCTION stall CASCADE; DROP TABLE stalls")
            sky_stack.apply("providers: [lab]\nplacement: {move_on_minutes: 15}")


@pytest.fixture(scope="module")
def story(sky_stack, sky_rig, search_api, annex):
    def submit(name, runs=1, owner="search/ranking"):
        run = RUN.format(shared=sky_rig.shared, name=name, runs=runs)
        return Followed.submit(sky_stack, search_api, spec_text(run, owner, name))

    def held(name):
        return [key for key, state in sky_rig.allocations(name).items() if state == "PENDING"]

    def runs(name):
        file = sky_rig.shared / f"{name}.runs"
        return file.read_text().split() if file.exists() else []

    moves, dev = submit("moves-to-the-lab"), submit("desk", owner="search/ranking, dev: 'true'")
    granted = submit("granted", runs=2)
    patiently(lambda: all(map(held, ("moves-to", "desk", "granted"))), "places in Slurm's queue")
    first_allocations = {*held("moves-to"), *held("desk")}
    # The rule holds only for a moment, as the lab needs longer than this to grant machines.
    sky_stack.sql("UPDATE moving_placementrule SET move_on_minutes = 0.05")
    patiently(lambda: len(sky_stack.sql("SELECT id FROM moving_move")) == 3, "the moves to begin")
    sky_stack.sql("UPDATE moving_placementrule SET move_on_minutes = 0")

    patiently(lambda: len(sky_stack.sql(STALLED)) == 2, "the worker to be in mid-move")
    os.kill(sky_stack.pid_of("worker"), signal.SIGKILL)
    sky_stack.sql(f"SELECT pg_terminate_backend(pid) FROM ({STALLED}) AS stalled")
    sky_stack.sql("DELETE FROM stalls WHERE name = 'jobs_job'")

    # The next worker has seen this job without machines, and is about to cancel it.
    patiently(lambda: sky_stack.sql(f"{STALLED} AND query LIKE '%moving_move%'"), "the cancel to be due")
    sky_rig.inside("scontrol", "release", *held("granted"))
    patiently(lambda: runs("granted"), "the first run")
    sky_stack.sql("DELETE FROM stalls")
    patiently(lambda: runs("desk"), "the dev environment")
    dev.reaches("running")
    dev.cancel()
    sky_rig.inside("scontrol", "release", *patiently(lambda: held("granted"), "the second launch"))
    at_second_launch = sky_rig.allocations("granted")

    for job, state in ((moves, "succeeded"), (dev, "cancelled"), (granted, "succeeded")):
        job.reaches(state)
    return SimpleNamespace(**locals())


def sites(job):
    return [attempt["cluster"] for attempt in job.get()["attempts"]]


def timeline(job):
    query = "SELECT message FROM jobs_jobevent WHERE job_id = %s ORDER BY id"
    return "\n".join(message for (message,) in job.stack.sql(query, [job.id]))


@pytest.mark.parametrize(("job", "name"), [("moves", "moves-to-the-lab"), ("dev", "desk")])
def test_a_job_runs_and_is_billed_only_at_its_second_site_though_its_worker_was_killed(story, job, name):
    job = getattr(story, job)
    (cache,) = story.runs(name)
    assert cache.startswith(f"{story.sky_rig.shared}/caches")
    assert sites(job) == ["lab"]
    job.assert_billed(USD_PER_GPU_HOUR)
    assert timeline(job).count("It got no machines on annex in 0.05 minutes, so it moves on to lab") == 1
    assert not story.first_allocations & story.sky_rig.allocations().keys()


def test_a_job_that_gets_machines_during_the_cancel_runs_and_is_billed_only_at_its_first_site(story):
    first, second = story.runs("granted")
    assert first == second
    assert first.startswith(f"{story.sky_rig.shared}/annex-caches")
    assert sites(story.granted) == ["annex", "annex"]
    (_, first_end), (second_start, _) = story.granted.stretches()
    assert first_end <= second_start
    assert len(story.at_second_launch) == 1
    story.granted.assert_billed("1.80")


def test_the_log_follows_a_move(story):
    assert story.moves.whole_log().count("run number") == 1
    assert story.granted.whole_log().count("run number 2") == 1


def test_no_launch_that_was_given_up_is_discovered_as_another_job(story):
    sql = story.sky_stack.sql
    ((now,),) = sql("SELECT now()")
    patiently(lambda: sql("SELECT 1 FROM jobs_discoverycursor WHERE caught_up_at > %s", [now]), "discovery")
    names = sql("SELECT name FROM jobs_job WHERE name ~ '^(moves-to|desk|granted)' ORDER BY id")
    assert names == [("moves-to-the-lab",), ("desk",), ("granted",)]
