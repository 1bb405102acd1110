import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from kombu.exceptions import OperationalError
from kombu.utils import functional

from gpuplatform.celery import app


def send_to(held):
    with app.connection_for_write(f"redis://127.0.0.1:{held.getsockname()[1]}") as connection:
        app.send_task("jobs.tasks.sweep", retry=False, ignore_result=True, connection=connection)


def test_a_message_does_not_wait_for_a_redis_that_is_down(monkeypatch):
    pauses = []
    monkeypatch.setattr(functional, "sleep", pauses.append)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(OperationalError):
            send_to(closed)
    assert not pauses


def test_a_message_gives_up_on_a_redis_that_never_answers():
    with ThreadPoolExecutor() as pool, socket.create_server(("127.0.0.1", 0)) as mute:
        assert isinstance(pool.submit(send_to, mute).exception(timeout=60), OperationalError)
