"""Discovery and the poll, with the real backend, meet the launches of a job that has moved."""

from datetime import timedelta

import pytest
from django.utils import timezone

from jobs.catalog.models import Cluster
from jobs.models import Job, Kind, Origin
from jobs.moving.models import Move
from jobs.states import State
from jobs.workers import reconcile
from jobs.workers.discover import discover
from tests.support.organisation import make_job
from tests.support.scripted_skypilot import NOW

FIRST = "train-0123456789"


@pytest.fixture
def job(org, scripted):
    Cluster.objects.create(name="lab", infra="slurm/lab")
    job = make_job(org.engineer, org.ranking, state=State.PROVISIONING)
    job.origin, job.backend, job.remote_name, job.remote_id = Origin.SUBMITTED, "skypilot", FIRST, "1"
    job.observed_at = timezone.now() - timedelta(hours=2)
    job.save()
    return job


def rounds():
    for _ in range(4):
        discover()
        reconcile.poll("skypilot")


def add_cancelled(scripted, name, waited=None):
    task = scripted.add_job(name, "CANCELLED", "DONE", end_at=NOW - 1000)
    scripted.add_cluster(f"{name}-{task['job_id']}", (NOW - 2000, NOW - 1000), waited=waited)


def begin_move(job):
    launch = {"remote_name": job.remote_name, "remote_id": job.remote_id}
    Move.objects.create(job=job, places=["lab"], to_site="aws", cancelled_at=timezone.now(), **launch)


@pytest.mark.parametrize(("waited", "attempts"), [(None, 0), (900, 1)])
def test_the_launch_that_was_given_up_is_no_job_of_its_own(scripted, job, waited, attempts):
    add_cancelled(scripted, FIRST, waited)
    begin_move(job)
    rounds()
    job = Job.objects.get()
    assert (job.state, job.remote_name, job.attempts.count()) == (State.QUEUED, f"{FIRST}-m1", attempts)


def test_nor_is_a_dev_environments_first_cluster(scripted, job):
    job.kind, job.remote_id = Kind.CLUSTER, FIRST
    job.save()
    scripted.add_cluster(FIRST, (NOW - 2000, NOW - 1000), waited=900)
    begin_move(job)
    rounds()
    assert (Job.objects.get().state, job.attempts.count()) == (State.QUEUED, 1)


def test_machines_that_the_cancel_left_neither_stop_the_job_nor_let_it_move(scripted, job):
    scripted.add_job(FIRST, "CANCELLED", "DONE", end_at=NOW - 1000)
    scripted.add_cluster(f"{FIRST}-1", (NOW - 2000, None))
    begin_move(job)
    rounds()
    job = Job.objects.get()
    assert (job.state, job.remote_name, job.stop_reason) == (State.PROVISIONING, FIRST, "")


def test_after_a_restore_later_launches_are_billed_to_their_job_and_once(scripted, job):
    add_cancelled(scripted, FIRST)
    add_cancelled(scripted, f"{FIRST}-m1")
    scripted.add_job(f"{FIRST}-m2", start_at=NOW - 500)
    scripted.add_cluster(f"{FIRST}-m2-3", (NOW - 600, None))
    rounds()
    job = Job.objects.get()
    assert (job.state, job.remote_id, job.attempts.count()) == (State.RUNNING, "3", 1)


def test_a_cancel_from_outside_ends_the_job(scripted, job):
    add_cancelled(scripted, FIRST)
    rounds()
    assert Job.objects.get().state == State.CANCELLED


def test_a_name_like_that_of_a_later_launch_hides_no_job(scripted, job):
    scripted.add_job(FIRST, "STARTING")
    scripted.add_job(f"{FIRST}-m1", start_at=NOW - 500)
    rounds()
    assert Job.objects.filter(origin=Origin.DISCOVERED).get().name == f"{FIRST}-m1"
