import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import time_machine
from django.core.cache import cache
from django.utils import timezone
from kombu.exceptions import OperationalError

from gpuplatform.core import tasks
from gpuplatform.core.tasks import MAX_WAITING_PER_TASK, app, enqueue_on_commit, limited_task
from jobs.tasks import launch_ready


@pytest.fixture
def sent(monkeypatch):
    """The messages that reach the broker, with no worker to take them."""
    messages = Counter()
    cache.clear()
    monkeypatch.setattr(tasks, "ASSUME_LOST_SECONDS", 3600)
    monkeypatch.setattr(tasks.transaction, "on_commit", lambda send: send())
    monkeypatch.setattr(app, "send_task", lambda name, args, **options: messages.update([name]))
    yield messages
    cache.clear()


def test_a_flood_of_work_leaves_few_messages_ahead_of_the_loops(sent):
    for job_id in range(1000):
        enqueue_on_commit("jobs.tasks.launch_ready")
        enqueue_on_commit("costs.tasks.post_job", job_id)
    assert sent == {"jobs.tasks.launch_ready": 1, "costs.tasks.post_job": MAX_WAITING_PER_TASK}


def test_a_change_after_its_task_has_started_gets_a_message_of_its_own(sent, transactional_db):
    enqueue_on_commit(launch_ready.name)
    launch_ready.apply().get()
    enqueue_on_commit(launch_ready.name)
    assert sent[launch_ready.name] == 2


def test_a_message_from_before_the_clock_was_set_back_holds_back_no_other(sent):
    with time_machine.travel(timezone.now() + timedelta(hours=1)):
        enqueue_on_commit("jobs.tasks.sweep")
    enqueue_on_commit("jobs.tasks.sweep")
    assert sent["jobs.tasks.sweep"] == 2


def test_a_message_that_was_not_sent_holds_back_no_other(sent, monkeypatch):
    def refuse(*args, **options):
        raise OperationalError

    with monkeypatch.context() as patch:
        patch.setattr(app, "send_task", refuse)
        enqueue_on_commit("jobs.tasks.sweep")
    enqueue_on_commit("jobs.tasks.sweep")
    assert sent["jobs.tasks.sweep"] == 1


def test_slow_work_of_one_kind_leaves_the_other_threads_free():
    started, may_end, ran = threading.Semaphore(0), threading.Event(), []

    @limited_task(threads=2)
    def slow(number):
        ran.append(number)
        started.release()
        assert may_end.wait(60)

    with ThreadPoolExecutor(3) as worker:
        for number in range(2):
            worker.submit(slow.run, number)
            assert started.acquire(timeout=60)
        worker.submit(slow.run, 2).result(timeout=60)
        may_end.set()
    slow.run(3)
    assert ran == [0, 1, 3]
