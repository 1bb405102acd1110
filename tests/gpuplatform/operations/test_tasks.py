"""Work that was under way while the clock ran an hour ahead goes on once the clock is right again."""

from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from gpuplatform.notifications.delivery import deliveries
from gpuplatform.notifications.models import Delivery
from gpuplatform.operations.tasks import pull_back_times
from jobs import lifecycle
from jobs import tasks as job_tasks
from jobs.backends.base import BackendError
from jobs.logs import store
from jobs.states import State, StopReason
from jobs.submit import submit
from jobs.workers import reconcile
from tests.gpuplatform.notifications.support import make_webhook, tell
from tests.support.fake_backend import launched, spec_text, work
from tests.support.receivers import deliver

HOUR = timedelta(hours=1)


@pytest.fixture(autouse=True)
def clock():
    with time_machine.travel(timezone.now() + HOUR, tick=False) as traveller:
        yield traveller


@pytest.fixture
def set_back(clock):
    def set_back(then_wait=1):
        clock.shift(-HOUR)
        pull_back_times()
        clock.shift(then_wait)

    return set_back


def test_a_running_job_is_polled_and_its_end_is_seen(org, backend, set_back, monkeypatch):
    job = launched(org.engineer)
    job_tasks.poll_backend(job.backend)
    set_back()
    sent = []
    monkeypatch.setattr(job_tasks, "enqueue_on_commit", lambda *message: sent.append(message))
    job_tasks.sweep()
    assert ("jobs.tasks.poll_backend", job.backend) in sent
    backend.of(job).end()
    work(job)
    assert job.state == State.SUCCEEDED


def test_a_queued_job_is_launched(org, backend, set_back):
    job = submit(spec_text(), org.engineer)
    lifecycle.postpone(job.pk, "Waiting.")
    set_back()
    work(job)
    assert job.state == State.PROVISIONING


def test_a_launch_that_got_no_answer_is_sent_again_after_one_whole_lease(
    org, backend, clock, set_back, monkeypatch
):
    def lose(launch):
        raise BackendError

    with monkeypatch.context() as patch:
        patch.setattr(backend, "launch", lose)
        job = launched(org.engineer)
    set_back(then_wait=backend.launch_timeout)
    work(job)
    assert job.state == State.LAUNCHING
    for _ in range(2):
        clock.shift(backend.launch_timeout)
        work(job)
    assert (job.state, len(backend.launches)) == (State.PROVISIONING, 1)


def test_a_stop_that_was_lost_is_sent_again(org, backend, set_back):
    job = launched(org.engineer)
    lifecycle.request_stop(job, StopReason.USER, by=org.engineer)
    backend.fault = BackendError()
    work()
    backend.fault = None
    set_back(then_wait=reconcile.STOP_AGAIN_AFTER * 2)
    work(job)
    assert job.state == State.CANCELLED


def test_a_log_is_read(org, backend, set_back):
    job = launched(org.engineer)
    backend.of(job).start()
    work()
    set_back()
    backend.of(job).output = "more\n"
    job_tasks.copy_log(job.pk)
    assert "".join(store.whole(job)) == "(train) more\n"


def test_a_message_whose_worker_died_is_delivered(db, receiver, set_back):
    make_webhook(receiver.url)
    tell()
    deliveries.claim()
    set_back()
    deliver()
    assert len(receiver.requests) == 1


@pytest.mark.parametrize("queued_before", [timedelta(0), HOUR * 2])
def test_a_refused_message_is_tried_again_and_then_keeps_its_pauses(
    db, receiver, clock, set_back, queued_before
):
    make_webhook(receiver.url)
    tell()
    Delivery.objects.update(queued_at=timezone.now() - queued_before)
    receiver.answers = [500, 500]
    deliver()
    set_back()
    deliver()
    pull_back_times()
    deliver()
    assert len(receiver.requests) == 2
    clock.shift(20)
    deliver()
    assert Delivery.objects.get().state == "delivered"
