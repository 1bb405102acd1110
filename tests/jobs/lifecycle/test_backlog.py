from collections import Counter

import pytest
from django.db import connection

from gpuplatform.accounts.orgfile.apply import apply_file
from jobs.lifecycle.backlog import QUEUES, WAITING_ITS_TURN, QueuedJob, current_plan, plan_launches
from jobs.models import Job
from jobs.states import State
from jobs.status_text import describe
from jobs.submit import submit
from tests.support.fake_backend import spec_text, work
from tests.support.kueue import add_clusters
from tests.support.organisation import make_job


def backlog(priority, team, first_id, count=20):
    return [QueuedJob(job_id, team, priority) for job_id in range(first_id, first_id + count)]


def test_low_classes_leave_slots_for_the_top_two():
    low = [job for team in range(5) for job in backlog("automated-low-priority", team, 100 * team)]
    assert len(plan_launches(low, {}, slots=8).ready) == 6
    urgent = [
        QueuedJob(900, 1, "interactive"),
        QueuedJob(901, 1, "interactive"),
        QueuedJob(902, 1, "emergency"),
    ]
    assert plan_launches(low + urgent[:2], {QUEUES: Counter({0: 3, 1: 3})}, slots=8).ready == [900]
    assert plan_launches(low + urgent, {QUEUES: Counter({0: 4, 1: 3})}, slots=8).ready == [902]


def test_teams_take_turns():
    queued = backlog("automated-low-priority", 1, 0) + backlog("automated-low-priority", 2, 100)
    assert plan_launches(queued, {}, slots=8).ready == [0, 100, 1, 101, 2, 102]


def test_one_teams_backlog_leaves_room_for_another():
    assert plan_launches(backlog("lowest", 1, 0), {}, slots=8).ready == [0, 1, 2, 3]


def test_jobs_that_need_no_slot_never_wait():
    assert plan_launches(
        [QueuedJob(1, 1, "lowest", needs_slot=False)], {QUEUES: Counter({1: 99})}, slots=8
    ).ready == [1]


def queue(count, **fields):
    fields = {"name": "train", "backend": "skypilot", **fields}
    return Job.objects.bulk_create(Job(**fields) for _ in range(count))


def job_rows_read():
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'jobs_job'"
        )
        return cursor.fetchone()[0]


@pytest.mark.parametrize("is_analysed", [True, False])
def test_a_plan_reads_only_the_head_of_a_long_backlog(org, is_analysed):
    search, vision = queue(2000, team=org.search), queue(2000, team=org.vision)
    (dev,), (teamless,) = queue(1, team=org.search, kind="cluster"), queue(1, priority="emergency")
    if is_analysed:
        connection.cursor().execute("ANALYZE jobs_job")
    before = job_rows_read()
    ready = current_plan().ready
    assert job_rows_read() - before < 100
    assert ready == [job.pk for job in (teamless, search[0], vision[0], search[1], vision[1], search[2], dev)]


def test_jobs_that_wait_for_scarce_gpus_hold_back_only_those_that_want_the_same(org):
    scarce = {"site": "aws", "accelerator": "H100"}
    queue(3, team=org.search, state=State.PROVISIONING, **scarce)
    queue(3, team=org.vision, state=State.RECOVERING, **scarce)
    behind = queue(20, team=org.search, **scarce)
    others = [
        queue(1, team=org.search, site=site, accelerator=accelerator)[0].pk
        for site, accelerator in [("gcp", "H100"), ("aws", "L4"), ("aws", "")]
    ]
    plan = current_plan()
    assert (plan.ready, plan.waiting[0]) == (others, behind[0].pk)


@pytest.mark.parametrize(("infra", "is_held"), [("slurm/hpc", True), ("k8s/hpc", False)])
def test_clusters_whose_queues_keep_a_slot_share_the_slots(org, infra, is_held):
    add_clusters()
    apply_file(f"clusters: [{{name: hpc, infra: {infra}}}]")
    queue(6, team=org.vision, state=State.PROVISIONING, site="nebius-h200", accelerator="H200")
    (on_hpc,), (on_aws,) = (queue(1, team=org.search, site=site) for site in ("hpc", "aws"))
    assert current_plan().ready == ([on_aws.pk] if is_held else [on_hpc.pk, on_aws.pk])


def test_a_job_far_back_says_why_it_waits(org, settings):
    settings.SKYPILOT_API_SERVER_ENDPOINT = "http://127.0.0.1:1"
    add_clusters()
    for _ in range(20):
        make_job(org.engineer, org.ranking, State.QUEUED, backend="skypilot", site="nebius-h200")
    assert describe(submit(spec_text(resources="{accelerators: H200}"), org.engineer)) == WAITING_ITS_TURN


def test_a_line_longer_than_its_head_is_launched_whole_and_in_order(org, backend):
    jobs = [submit(spec_text(), org.engineer) for _ in range(10)]
    work()
    assert [launch.ref.name for launch in backend.launches] == [job.remote_name for job in jobs]
