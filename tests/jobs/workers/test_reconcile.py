from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from jobs import lifecycle
from jobs.backends.base import BackendError, Observation
from jobs.states import ENDED, LIVE, State, StopReason, may_follow
from jobs.status_text import describe, is_stale
from jobs.workers import reconcile
from tests.support.fake_backend import launched, work

HOUR = timedelta(hours=1)


@pytest.fixture
def job(org, backend):
    return launched(org.engineer)


def test_every_live_state_can_end_and_no_ended_one_changes():
    assert all(may_follow(live, ended) for live in LIVE for ended in ENDED)
    assert not any(may_follow(ended, other) for ended in ENDED for other in State)


def test_a_recovery_is_a_second_attempt_with_the_gap_left_out(job, backend):
    start, remote = timezone.now() - 4 * HOUR, backend.of(job)
    remote.start(start)
    remote.preempt(start + HOUR)
    work(job)
    assert job.state == State.RECOVERING
    remote.start(start + 2 * HOUR)
    remote.end(at=start + 4 * HOUR)
    work(job)
    assert job.state == State.SUCCEEDED
    assert [attempt.duration for attempt in job.attempts.all()] == [HOUR, 2 * HOUR]


def test_an_attempts_rate_is_frozen(job, org, backend):
    backend.of(job).start()
    work(job)
    org.local.gpu_types.update(usd_per_gpu_hour=9)
    backend.of(job).end()
    work(job)
    assert job.attempts.get().usd_per_hour == 3


def test_an_attempt_left_open_by_an_ended_job_is_closed_as_estimated(job, backend):
    backend.of(job).start()
    backend.of(job).state = State.FAILED
    work(job)
    attempt = job.attempts.get()
    assert (attempt.ended_at, attempt.estimated) == (job.ended_at, True)


def test_an_unreachable_backend_fails_no_job(job, backend):
    backend.of(job).start()
    work(job)
    assert not is_stale(job)
    backend.fault = BackendError()
    with time_machine.travel(timezone.now() + HOUR):
        work(job)
        assert job.state == State.RUNNING
        assert is_stale(job)


def test_a_late_answer_does_not_undo_a_newer_one(job, backend):
    backend.of(job).start()
    work(job)
    lifecycle.apply_observation(job.pk, Observation(State.RECOVERING), timezone.now() - HOUR)
    job.refresh_from_db()
    assert job.state == State.RUNNING


def test_a_status_that_goes_backwards_is_ignored(job, backend):
    backend.of(job).start()
    work(job)
    backend.of(job).state = State.PROVISIONING
    work(job)
    assert job.state == State.RUNNING


def test_a_stop_that_had_no_effect_is_sent_again(job, backend, monkeypatch):
    lifecycle.request_stop(job, StopReason.IDLE)
    with monkeypatch.context() as patch:
        patch.setattr(backend, "stop", lambda ref: None)
        work(job)
    assert job.state == State.STOPPING
    with time_machine.travel(timezone.now() + reconcile.STOP_AGAIN_AFTER * 2):
        work(job)
    assert describe(job) == "Stopped because its GPUs were idle."


def test_a_person_can_stop_a_job_that_has_finished_and_still_holds_machines(job, org, backend, client):
    backend.of(job).start()
    backend.of(job).state = State.STOPPING
    work(job)
    assert not lifecycle.request_stop(job, StopReason.IDLE)
    client.force_login(org.engineer)
    assert 'id="stop"' in client.get(job.get_absolute_url()).text
    assert lifecycle.request_stop(job, StopReason.USER, by=org.engineer)
    assert not lifecycle.request_stop(job, StopReason.USER, by=org.lead)
    assert 'id="stop"' not in client.get(job.get_absolute_url()).text
    work(job)
    assert not job.is_live
    assert job.attempts.get().ended_at


def test_the_submitter_is_told_of_a_failure_once(job, org, backend):
    backend.of(job).end(State.FAILED, exit_code=2)
    work()
    work()
    assert org.engineer.inbox.get().notification.body == "Failed with exit code 2."


def test_a_quiet_poll_costs_the_same_for_many_jobs(org, backend, django_assert_max_num_queries):
    for job in [launched(org.engineer) for _ in range(12)]:
        backend.of(job).start()
    work()
    backend.list_calls = 0
    with django_assert_max_num_queries(10):
        reconcile.poll("local")
    assert backend.list_calls == 1
