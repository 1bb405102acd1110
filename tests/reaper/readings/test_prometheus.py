"""A real Prometheus behind a gate that wants a bearer token, as the managed ones do."""

import logging
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import requests

from reaper.prometheus.address import Endpoint
from reaper.readings.dcgm import UTILISATION
from reaper.readings.prometheus import PrometheusError, samples_of_each
from tests.support.gpus import points
from tests.support.prometheus import dcgm_labels, load_history, prometheus

SAMPLES = list(points(90, 5, every=30))
PREFIX = "/workspaces/ours"


class Gate(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append(self.headers["Authorization"])
        status, body = 401, f"{self.headers['Authorization']} is not valid".encode()
        if self.headers["Authorization"] == f"Bearer {self.server.token}":
            reply = requests.get(self.server.upstream + self.path.removeprefix(PREFIX), timeout=30)
            status, body = reply.status_code, reply.content
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def upstream(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prometheus")
    labels = {name.lower(): value for name, value in dcgm_labels("train-head", GPU_I_ID=3).items()}
    load_history(folder, [(UTILISATION, labels, SAMPLES)])
    with prometheus(folder) as url:
        yield url


@pytest.fixture
def gate(upstream, settings):
    with ThreadingHTTPServer(("127.0.0.1", 0), Gate) as server:
        server.upstream, server.token, server.seen = upstream, "first-secret", []
        server.url = settings.PROMETHEUS_URL = f"http://127.0.0.1:{server.server_port}{PREFIX}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def read(url):
    end = int(SAMPLES[-1][0])
    return dict(samples_of_each(Endpoint(url), [UTILISATION], end - 600, end))[UTILISATION]


def error_of(url):
    with pytest.raises(PrometheusError) as raised:
        read(url)
    return str(raised.value)


def test_a_token_opens_it_and_labels_are_read_in_any_case(gate, settings):
    assert error_of(gate.url) == "wants a valid token or password (status 401)"
    settings.PROMETHEUS_TOKEN = gate.token
    [series] = read(gate.url)
    assert len(series["values"]) == len(SAMPLES)
    assert (series["metric"]["GPU_I_ID"], series["metric"]["Hostname"]) == ("3", "node-1")


def test_a_token_file_rotates_and_is_never_shown(gate, settings, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    settings.PROMETHEUS_TOKEN_FILE = str(file := tmp_path / "token")
    assert "PROMETHEUS_TOKEN_FILE cannot be read" in error_of(gate.url)
    file.write_text("first-secret\n")
    assert read(gate.url)
    gate.token = "second-secret"
    assert "secret" not in error_of(gate.url)
    file.write_text("\ufeffsecond-secret\r\n")
    assert read(gate.url)
    assert "secret" not in caplog.text


@pytest.mark.parametrize("content", [b"", b"a-secret\nanother", b"Bearer a-secret", b"\xffa-secret"])
def test_a_file_that_holds_no_token_is_named_and_not_sent(gate, settings, tmp_path, content):
    settings.PROMETHEUS_TOKEN_FILE = str(file := tmp_path / "token")
    file.write_bytes(content)
    assert (
        error_of(gate.url) == "was not asked, as PROMETHEUS_TOKEN_FILE must hold one token and nothing else"
    )
    assert gate.seen == []


def test_a_clusters_own_address_does_not_get_the_token(gate, settings):
    settings.PROMETHEUS_TOKEN = gate.token
    assert "401" in error_of(f"{gate.url}-not")
    assert gate.seen == [None]
