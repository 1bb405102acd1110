"""Real gunicorn with one thread, less patience than usual, and an app that counts a request's bytes."""

import select
import socket
import subprocess
import sys
import time

import pytest

from tests.support.needs import ROOT

APP = """
from gpuplatform.runtime import web_worker
web_worker.READ_SECONDS = 2

def app(environ, start_response):
    answer = b"got %d" % len(environ["wsgi.input"].read())
    start_response("200 OK", [("Content-Length", str(len(answer)))])
    return [answer]
"""
HEAD = b"POST / HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Length: 100000\r\n\r\n"


@pytest.fixture(scope="module")
def connect(tmp_path_factory):
    folder = tmp_path_factory.mktemp("app")
    (folder / "counting.py").write_text(APP)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, "-m", "gunicorn", "counting:app", f"--pythonpath={folder}"]
        command += [f"--bind=fd://{listener.fileno()}", "--no-control-socket", "--graceful-timeout=1"]
        command += ["--worker-class=gpuplatform.runtime.web_worker.Worker"]
        with subprocess.Popen(command, cwd=ROOT, pass_fds=[listener.fileno()]) as server:
            yield lambda: socket.create_connection(listener.getsockname(), timeout=120)
            server.terminate()


def answer_on(client):
    with client, client.makefile("rb") as stream:
        return stream.read()


@pytest.mark.parametrize("sent", [HEAD[:20], HEAD + b"some"], ids=["in the headers", "in the body"])
def test_a_stalled_request_times_out_and_frees_its_thread(connect, sent):
    stalled, waiting = connect(), connect()
    stalled.sendall(sent)
    waiting.sendall(HEAD + bytes(100_000))
    assert answer_on(waiting).endswith(b"got 100000")
    assert answer_on(stalled).startswith(b"HTTP/1.1 408 ")


def test_a_trickle_does_not_keep_a_request_alive(connect):
    with connect() as client:
        client.sendall(HEAD)
        for _ in range(600):
            if select.select([client], [], [], 0.1)[0]:
                break
            client.sendall(b"x")
        else:
            pytest.fail("It was never cut off.")
        assert client.recv(100).startswith(b"HTTP/1.1 408 ")


def test_a_steady_upload_may_take_longer_than_the_timeout(connect):
    client = connect()
    client.sendall(HEAD)
    for _ in range(20):
        client.sendall(bytes(5000))
        time.sleep(0.15)
    assert answer_on(client).endswith(b"got 100000")
