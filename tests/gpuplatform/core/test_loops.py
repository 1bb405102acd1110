from unittest.mock import Mock
from uuid import uuid4

import pytest

from gpuplatform.core.locks import session_lock
from gpuplatform.core.loops import loop
from gpuplatform.core.models import Heartbeat
from gpuplatform.core.tasks import app
from tests.gpuplatform.core.support import on_another_connection


@pytest.fixture
def work():
    return Mock()


@pytest.fixture
def task(db, work):
    def one_round():
        work()

    task = loop(one_round, name=f"test-{uuid4()}")
    yield task
    app.tasks.unregister(task.name)


def test_only_a_finished_round_leaves_a_heartbeat(task, work):
    work.side_effect = [ZeroDivisionError, None]
    with pytest.raises(ZeroDivisionError):
        task()
    assert not Heartbeat.objects.exists()
    task()
    assert Heartbeat.objects.get().loop == task.name


def test_a_round_is_skipped_while_another_worker_runs_one(task, work):
    with session_lock(task.name):
        on_another_connection(task)
    assert (work.called, Heartbeat.objects.exists()) == (False, False)
