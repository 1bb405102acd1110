from dataclasses import replace
from datetime import timedelta
from decimal import Decimal

import pytest
import time_machine
from django.db.models import Sum
from django.utils import timezone

from costs import ledger
from costs.models import Entry
from jobs import lifecycle
from jobs.backends.base import BackendError
from jobs.catalog.models import Cluster
from jobs.models import Attempt, Job
from jobs.workers import reconcile
from jobs.workers.discover import discover
from tests.support.fake_backend import launched, work
from tests.support.scripted_skypilot import NOW

DAY = 86400


@pytest.fixture
def job(org, backend):
    job = launched(org.engineer)
    backend.of(job).start(timezone.now() - timedelta(hours=1))
    report(backend, job, instance_type="small")
    return job


def report(backend, job, **machines):
    attempts = backend.of(job).attempts
    attempts[-1] = replace(attempts[-1], placement=replace(attempts[-1].placement, **machines))
    work(job)


def test_a_resized_cluster_is_billed_for_each_size_while_it_had_it(scripted, org):
    lab = Cluster.objects.create(name="lab", infra="slurm/lab")
    lab.gpu_types.create(accelerator="H100", usd_per_gpu_hour=Decimal(55))
    row = scripted.add_cluster("box", (NOW - 10 * DAY, None))
    row["num_nodes"] = 8
    with time_machine.travel(NOW, tick=False) as clock:
        discover()
        row["num_nodes"] = 1
        reconcile.poll("skypilot")
        clock.shift(DAY)
        reconcile.poll("skypilot")
        row |= {"usage_intervals": [[NOW - 10 * DAY, NOW + DAY]], "status": None}
        reconcile.poll("skypilot")
        ledger.post([Job.objects.get().pk])

    billed = Entry.objects.values_list("attempt__nodes").annotate(Sum("usd"))
    assert dict(billed.order_by()) == {8: 105_600, 1: 1_320}
    assert [attempt.estimated for attempt in Attempt.objects.all()] == [True, True]
    assert (Job.objects.get().gpus, Job.objects.get().started_at.timestamp()) == (1, NOW - 10 * DAY)


@pytest.mark.parametrize("change", [{"nodes": 2}, {"instance_type": "large"}, {"spot": True}])
def test_any_change_of_machines_begins_one_new_attempt(job, backend, change):
    report(backend, job, **change)
    work(job)
    first, second = job.attempts.all()
    assert (first.ended_at, second.ended_at, first.usd_per_hour) == (second.started_at, None, 3)


@pytest.mark.parametrize("change", [{"zone": "a"}, {"instance_type": ""}, {"gpus_per_node": Decimal(0)}])
def test_learning_or_forgetting_a_detail_is_no_change_of_machines(job, backend, change):
    report(backend, job, **change)
    attempt = job.attempts.get()
    assert (attempt.instance_type, attempt.gpus, attempt.usd_per_hour) == ("small", 1, 3)


def test_an_ended_attempt_keeps_its_machines(job, backend):
    backend.of(job).preempt()
    work(job)
    report(backend, job, nodes=8)
    assert job.attempts.get().nodes == 1


def test_a_reopened_job_resumes_only_its_last_size(job, org, backend):
    report(backend, job, nodes=2)
    backend.fault = BackendError()
    with time_machine.travel(timezone.now() + timedelta(hours=1)):
        work(job)
        lifecycle.abandon(job, org.admin, "It is gone.")
        backend.fault = None
        work(job)
    first, second = job.attempts.all()
    assert (first.ended_at, second.ended_at) == (second.started_at, None)
