from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import time_machine
from django.db import connection
from django.utils import timezone

from jobs import lifecycle
from jobs.backends.base import BackendError, LaunchRefused, Lookup, NotSent, Presence
from jobs.models import Job
from jobs.states import State, StopReason
from jobs.status_text import describe
from jobs.submit import submit
from jobs.workers import dispatch, reconcile
from tests.gpuplatform.core.support import on_another_connection
from tests.support.fake_backend import spec_text, work
from tests.support.organisation import make_organisation


class Killed(BaseException):
    pass


@pytest.fixture
def job(org, backend):
    return submit(spec_text(more="secrets: {KEY: very-secret}\n"), org.engineer)


def later(**delay):
    return time_machine.travel(timezone.now() + timedelta(**delay))


def launch_with(monkeypatch, backend, job, *, arrives, then):
    def launch(order):
        if arrives:
            type(backend).launch(backend, order)
        return then()

    with monkeypatch.context() as patch:
        patch.setattr(backend, "launch", launch)
        dispatch.launch(job.pk)
    job.refresh_from_db()


def raising(error):
    def fail():
        raise error

    return fail


def in_parallel(function, times):
    def run(_):
        try:
            return function()
        finally:
            connection.close()

    with ThreadPoolExecutor(times) as pool:
        return list(pool.map(run, range(times)))


@pytest.mark.django_db(transaction=True)
def test_racing_clicks_and_workers_make_one_job_and_one_launch(backend):
    user = make_organisation().engineer
    jobs = in_parallel(lambda: submit(spec_text(), user, idempotency_key="click"), 6)
    assert {job.pk for job in jobs} == {Job.objects.get().pk}
    in_parallel(lambda: dispatch.launch(jobs[0].pk), 6)
    assert len(backend.launches) == 1


def test_a_clock_that_jumps_ahead_does_not_write_off_a_launch_on_its_way(
    transactional_db, backend, monkeypatch
):
    org = make_organisation()
    job, arrive = submit(spec_text(), org.engineer), backend.launch

    def arrive_late(launch):
        lifecycle.request_stop(job, StopReason.USER, by=org.engineer)
        with time_machine.travel(timezone.now() + timedelta(hours=1)):
            on_another_connection(lambda: reconcile.poll(job.backend))
        return arrive(launch)

    monkeypatch.setattr(backend, "launch", arrive_late)
    dispatch.launch_next()
    work()
    work(job)
    assert (job.state, backend.of(job).state) == (State.CANCELLED, State.CANCELLED)


def test_a_worker_killed_after_sending_leaves_a_job_that_is_adopted(job, backend, monkeypatch):
    with pytest.raises(Killed):
        launch_with(monkeypatch, backend, job, arrives=True, then=raising(Killed))
    with later(hours=1):
        work(job)
    assert (job.state, len(backend.launches)) == (State.PROVISIONING, 1)


def test_a_worker_killed_before_sending_is_replaced_only_after_its_lease(job, backend, monkeypatch):
    with pytest.raises(Killed):
        launch_with(monkeypatch, backend, job, arrives=False, then=raising(Killed))
    work(job)
    assert (job.state, len(backend.launches)) == (State.LAUNCHING, 0)
    for minutes in (2, 3):
        with later(minutes=minutes):
            work(job)
    assert (job.state, len(backend.launches)) == (State.PROVISIONING, 1)


def test_an_unclear_launch_is_never_sent_again(job, backend, monkeypatch):
    launch_with(monkeypatch, backend, job, arrives=False, then=raising(BackendError))
    monkeypatch.setattr(backend, "find", lambda refs: {ref.name: Lookup(Presence.UNCLEAR) for ref in refs})
    for days in (1, 2):
        with later(days=days):
            work(job)
    assert (job.state, backend.launches) == (State.LAUNCHING, [])
    assert describe(job).startswith("Launch unconfirmed")


def test_a_launch_that_was_not_sent_waits_and_is_tried_again(job, backend):
    backend.fault = NotSent()
    work(job)
    assert job.state == State.QUEUED
    assert "not answering" in describe(job)
    backend.fault = None
    with later(minutes=1):
        work(job)
    assert (job.state, len(backend.launches)) == (State.PROVISIONING, 1)


def test_a_refusal_fails_the_job_without_showing_its_secrets(job, backend, monkeypatch):
    refusal = LaunchRefused("KEY=very-secret is not allowed.")
    launch_with(monkeypatch, backend, job, arrives=False, then=raising(refusal))
    assert (job.state, describe(job)) == (State.FAILED, "KEY=<hidden> is not allowed.")


def test_a_stop_during_the_launch_survives_it(job, backend, monkeypatch):
    def stop():
        lifecycle.request_stop(job, StopReason.USER, by=job.user)
        return "request"

    launch_with(monkeypatch, backend, job, arrives=True, then=stop)
    assert job.state == State.STOPPING
    work(job)
    assert (job.state, backend.of(job).state) == (State.CANCELLED, State.CANCELLED)


def test_a_job_stopped_in_the_queue_is_never_launched(job, backend):
    lifecycle.request_stop(job, StopReason.USER, by=job.user)
    work(job)
    assert (job.state, backend.launches) == (State.CANCELLED, [])


def test_policies_decide_again_at_dispatch(job, org, backend):
    org.engineer.memberships.all().delete()
    work(job)
    assert (job.state, backend.launches) == (State.FAILED, [])
    assert "not a cost owner of your teams" in describe(job)


def test_a_job_that_is_queued_in_a_restored_backup_is_adopted_and_not_sent_again(job, backend):
    as_backed_up = Job.objects.get()
    work()
    backend.of(job).start()
    backend.of(job).end()
    as_backed_up.save()
    work(job)
    assert (job.state, job.attempts.count(), len(backend.launches)) == (State.SUCCEEDED, 1, 1)


def test_launches_pause_until_the_poll_has_caught_up(job, org, backend, monkeypatch):
    monkeypatch.setattr(dispatch, "MAX_AWAITING_POLL", 1)
    assert dispatch.launch_next()
    second = submit(spec_text(), org.engineer)
    work(job, second)
    assert (job.state, second.state) == (State.PROVISIONING, State.QUEUED)
    work(second)
    assert second.state == State.PROVISIONING
