from datetime import timedelta
from decimal import Decimal

import pytest
import time_machine
from django.utils import timezone

from gpuplatform.accounts.changes.tier import change_tier
from jobs import lifecycle
from jobs.backends.skypilot.attempts import AttemptCache
from jobs.catalog.models import Cluster
from jobs.dev import lifetime
from jobs.hooks import record_connection
from jobs.models import Attempt, Job
from jobs.spec.labels import encode_label
from jobs.states import State, StopReason
from jobs.workers import reconcile
from jobs.workers.discover import discover
from tests.costs.support import purge_after_notice
from tests.support.organisation import make_job
from tests.support.scripted_skypilot import NOW

HOUR, DAY = 3600, 86400
RANKING = {"showback_cost_owner_ref": encode_label("search/ranking")}


@pytest.fixture(autouse=True)
def lab(org):
    cluster = Cluster.objects.create(name="lab", infra="slurm/lab")
    cluster.gpu_types.create(accelerator="H100", usd_per_gpu_hour=Decimal(2))


def rounds():
    for _ in range(2):
        discover()
        reconcile.poll("skypilot")


def hours(job):
    return [attempt.ended_at and attempt.duration / timedelta(hours=1) for attempt in job.attempts.all()]


@pytest.mark.parametrize("label", [RANKING, {"showback_cost_owner_ref": "search/ranking"}])
def test_a_job_from_before_we_were_installed_is_listed_once_with_its_own_times(scripted, org, label):
    end = NOW - 30 * DAY
    scripted.add_job(
        "old", "SUCCEEDED", "DONE", submitted_at=end - 3 * HOUR, end_at=end, user_name="ENG1@example.com"
    )
    scripted.add_cluster("old-1", (end - 2 * HOUR, end), labels=label)
    rounds()
    job = Job.objects.get()
    assert (job.name, job.state, job.user, job.cost_owner) == (
        "old",
        State.SUCCEEDED,
        org.engineer,
        org.ranking,
    )
    assert (job.ended_at.timestamp(), hours(job), job.attempts.get().usd_per_hour) == (end, [2], 2)


def test_a_job_that_still_waits_has_the_owner_that_its_file_names(scripted, org):
    written = "name: a\n---\nresources:\n  any_of:\n    - labels: {showback_cost_owner_ref: search/ranking}\n"
    scripted.add_job("waits", "PENDING", "WAITING", user_yaml=written, resources="2x[H100:8]")
    rounds()
    job = Job.objects.get()
    assert (job.cost_owner, job.accelerator, job.gpus) == (org.ranking, "H100", 16)


@pytest.mark.parametrize("labels", [None, {"showback_cost_owner_ref": "nobody"}])
def test_without_a_known_owner_it_is_unattributed(scripted, labels):
    scripted.add_cluster("box", (NOW - HOUR, None), user="a-stranger", labels=labels)
    rounds()
    job = Job.objects.get()
    assert (job.state, job.cost_owner, job.user, job.username) == (State.RUNNING, None, None, "a-stranger")


def test_a_stopped_clusters_cost_stops_and_a_restart_bills_again(scripted):
    row = scripted.add_cluster("box", (NOW - 5 * HOUR, None), labels=RANKING)
    rounds()
    row |= {"usage_intervals": [[NOW - 5 * HOUR, NOW - 4 * HOUR]], "status": "STOPPED"}
    rounds()
    assert [(job.is_live, hours(job)) for job in Job.objects.all()] == [(False, [1])]
    row["usage_intervals"].append([NOW - 60, None])
    row["status"] = "UP"
    rounds()
    assert [(job.is_live, hours(job)) for job in Job.objects.order_by("id")] == [(False, [1]), (True, [None])]


def test_clusters_that_shared_a_name_are_jobs_of_their_own(scripted):
    scripted.add_cluster("box", (NOW - 9 * HOUR, NOW - 8 * HOUR))
    scripted.add_cluster("box", (NOW - 7 * HOUR, NOW - 6 * HOUR), waited=None)
    scripted.add_cluster("box", (NOW - 5 * HOUR, NOW - 3 * HOUR))
    scripted.add_cluster("box", (NOW - HOUR, None))
    rounds()
    assert [hours(job) for job in Job.objects.order_by("id")] == [[1], [2], [None]]


def test_our_own_jobs_their_clusters_and_controllers_are_not_listed_again(scripted, org):
    ours = {"backend": "skypilot", "state": State.LAUNCHING, "leased_until": timezone.now()}
    make_job(org.engineer, org.ranking, remote_name="train-1a", **ours)
    make_job(org.engineer, org.ranking, remote_name="dev-2b", kind="cluster", **ours)
    scripted.add_job("train-1a")
    scripted.add_cluster("train-1a-1", (NOW - 100, None))
    dev = scripted.add_cluster("dev-2b", (NOW - 100, None))
    scripted.add_cluster("sky-jobs-controller-abcd", (NOW - 100, None))
    rounds()
    dev |= {"usage_intervals": [[NOW - 100, NOW]], "status": None}
    rounds()
    assert (Job.objects.count(), Job.objects.live().count(), Attempt.objects.count()) == (2, 1, 2)


def test_nothing_past_retention_comes_back_even_when_retention_grows(scripted):
    scripted.add_job("gone", "SUCCEEDED", "DONE", submitted_at=NOW - 92 * DAY, end_at=NOW - 91 * DAY)
    scripted.add_cluster("gone-1", (NOW - 92 * DAY, NOW - 91 * DAY))
    scripted.add_job("long", "SUCCEEDED", "DONE", submitted_at=NOW - 92 * DAY, end_at=NOW - 89 * DAY)
    scripted.add_cluster("long-2", (NOW - 92 * DAY, NOW - 89 * DAY))
    scripted.add_cluster("box", (NOW - 92 * DAY, NOW - 91 * DAY), (NOW - 90 * DAY, NOW - 89 * DAY))
    rounds()
    change_tier("scale", None)
    rounds()
    assert sorted((job.name, hours(job)) for job in Job.objects.all()) == [("box", [24]), ("long", [72])]


def test_a_round_under_a_clock_that_ran_ahead_skips_nothing(scripted):
    with time_machine.travel(NOW + 5 * DAY):
        rounds()
    scripted.add_cluster("box", (NOW - 2 * DAY, NOW - DAY))
    rounds()
    assert Job.objects.count() == 1


def test_a_round_that_fails_skips_nothing(scripted):
    scripted.add_cluster("box", (NOW - 9 * DAY, NOW - 8 * DAY))
    scripted.instead["/cluster_events"] = lambda handler: handler.reply(503, {})
    rounds()
    scripted.instead.clear()
    rounds()
    assert Job.objects.count() == 1


def test_the_dev_label_counts_within_the_cap_with_a_lifetime_from_now(scripted):
    scripted.add_cluster("small", (NOW - 9 * DAY, None), labels={"dev": "true"})
    scripted.add_cluster("large", (NOW - 9 * DAY, None), labels={"dev": "true"})["num_nodes"] = 2
    rounds()
    now = timezone.now()
    lifetime.enforce(now)
    found = {job.name: (job.is_dev, job.expires_at, job.state) for job in Job.objects.all()}
    assert found == {"small": (True, now + timedelta(hours=12), "running"), "large": (False, None, "running")}


def stopped_cluster(scripted, *events):
    """Launched before the oldest event that SkyPilot keeps. Each look at it moves its interval's end."""
    row = scripted.add_cluster("box", (NOW - 60 * DAY, NOW))
    row |= {"status": "STOPPED", "last_event": events[-1]}
    scripted.events[row["cluster_hash"]] = [
        {"transitioned_at": NOW - 10 * DAY + n, "reason": reason} for n, reason in enumerate(events)
    ]


def test_a_cluster_that_stopped_at_an_unknown_time_is_not_billed_until_today(scripted):
    stopped_cluster(scripted, "All nodes stopped, cleaning up the cluster.")
    rounds()
    assert not Job.objects.exists()


def test_an_old_cluster_is_billed_until_its_recorded_stop(scripted):
    stopped_cluster(scripted, "Cluster was stopped by user.", "All nodes stopped, cleaning up the cluster.")
    rounds()
    assert hours(Job.objects.get()) == [50 * 24]


def test_a_wait_stays_unbilled_after_skypilot_has_deleted_its_events(scripted):
    row = scripted.add_cluster("box", (NOW - 5 * HOUR, None), waited=3 * HOUR)
    rounds()
    scripted.events[row["cluster_hash"]].clear()
    row |= {"usage_intervals": [[NOW - 5 * HOUR, NOW]], "status": "STOPPED"}
    scripted.backend.attempts = AttemptCache(scripted.backend.server)  # as after a restart
    rounds()
    assert hours(Job.objects.get()) == [2]


def test_a_job_keeps_its_rate_when_its_controller_forgets_its_machines(scripted):
    machines = "1x(gpus=T4:1, cpus=4, mem=16, g4dn.xlarge, disk=256)"
    task = scripted.add_job(
        "train", start_at=NOW - HOUR, cloud="AWS", region="eu-west-1", cluster_resources_full=machines
    )
    rounds()
    Attempt.objects.update(usd_per_hour=3)
    task |= {"status": "SUCCEEDED", "schedule_state": "DONE", "end_at": NOW}
    task["cluster_resources_full"] = "1x[T4:1][On-demand|Spot]"
    rounds()
    attempt = Attempt.objects.get()
    assert (attempt.instance_type, attempt.usd_per_hour, hours(attempt.job)) == ("g4dn.xlarge", 3, [1])


def our_job(org, **fields):
    return make_job(org.engineer, org.ranking, backend="skypilot", remote_name="train-1a", **fields)


@pytest.mark.parametrize(("state", "remote_id"), [("running", "1"), ("succeeded", "1"), ("failed", "")])
def test_a_job_that_borrows_the_name_of_one_of_ours_is_billed(scripted, org, state, remote_id):
    our_job(org, state=state, remote_id=remote_id)
    scripted.add_job("train-1a", *(["RUNNING"] if remote_id else ["CANCELLED", "INACTIVE"]), end_at=NOW)
    scripted.add_job("train-1a", user_name="a-stranger")
    scripted.add_cluster("train-1a-2", (NOW - HOUR, None))
    rounds()
    found = Job.objects.get(origin="discovered")
    assert (found.username, hours(found)) == ("a-stranger", [None])


def test_a_job_of_ours_is_not_discovered_before_its_launch_is_confirmed(scripted, org):
    our_job(org, state=State.LAUNCHING)
    scripted.add_job("train-1a")
    discover()
    assert Job.objects.count() == 1


def test_a_cluster_that_borrows_the_name_of_an_ended_jobs_cluster_is_a_job_of_its_own(scripted, org):
    scripted.add_job("train", "SUCCEEDED", "DONE", end_at=NOW - 4 * HOUR)
    scripted.add_cluster("train-1", (NOW - 5 * HOUR, NOW - 4 * HOUR), labels=RANKING)
    scripted.add_cluster("train-1", (NOW - HOUR, None))
    rounds()
    found = [(job.name, job.state, job.cost_owner, hours(job)) for job in Job.objects.order_by("id")]
    assert found == [("train", State.SUCCEEDED, org.ranking, [1]), ("train-1", State.RUNNING, None, [None])]


def test_a_cluster_that_ran_while_a_forgotten_one_held_its_name_is_billed_later(scripted, org):
    scripted.add_cluster("box", (NOW - 9 * HOUR, None))
    rounds()
    scripted.clusters.clear()
    scripted.add_cluster("box", (NOW, NOW + HOUR))
    with time_machine.travel(NOW + 24 * HOUR):
        rounds()
        lifecycle.abandon(Job.objects.get(), org.admin, "The database was lost.")
        rounds()
    assert hours(Job.objects.latest("id")) == [1]


def test_only_what_was_up_before_the_platform_started_is_marked_so(scripted, org):
    with time_machine.travel(NOW - HOUR):
        record_connection(startup=None)
    scripted.add_cluster("older", (NOW - 9 * DAY, None))
    scripted.add_cluster("newer", (NOW - 60, None))
    rounds()
    older = Job.objects.get(predates_platform=True)
    assert (older.name, Job.objects.count()) == ("older", 2)

    lifecycle.put_under_rules(older, org.engineer)
    rounds()
    assert not Job.objects.filter(predates_platform=True).exists()
    assert older.events.last().message.startswith("eng1 put it under")


@pytest.mark.parametrize("user", ["a-stranger", "eng3"])
def test_a_label_from_outside_the_owners_team_bills_nobody(scripted, user):
    scripted.add_cluster("box", (NOW - HOUR, None), user=user, labels=RANKING)
    rounds()
    job = Job.objects.get()
    assert (job.cost_owner, job.team) == (None, None)
    assert job.warnings == [f"Unattributed: its label names search/ranking, but {user} is not in that team."]


def test_a_restored_job_that_has_run_is_billed_without_waiting_its_turn(scripted, org):
    job = our_job(org, state=State.QUEUED)
    scripted.add_job("train-1a", "SUCCEEDED", "DONE", end_at=NOW - HOUR)
    scripted.add_cluster("train-1a-1", (NOW - 3 * HOUR, NOW - HOUR))
    rounds()
    assert (Job.objects.get().state, hours(job), scripted.sent("/jobs/launch")) == (State.SUCCEEDED, [2], [])


@pytest.mark.parametrize("is_managed", [True, False])
def test_an_abandoned_job_that_is_listed_for_ever_is_never_billed_again(scripted, org, is_managed):
    if is_managed:
        scripted.add_job("box")
    scripted.add_cluster("box-1", (NOW - HOUR, None))
    rounds()
    lifecycle.request_stop(Job.objects.get(), StopReason.USER, by=org.admin)
    with time_machine.travel(timezone.now() + timedelta(hours=1)):
        rounds()
        lifecycle.abandon(Job.objects.get(), org.admin, "Its machines are gone.")
    for days in (100, 5000):
        with time_machine.travel(NOW + days * DAY):
            purge_after_notice()
            rounds()
        assert not Job.objects.exists()
