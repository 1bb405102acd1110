"""The fake backend behind a loopback port, so that real workers can use it, and be cut off from it."""

import os
import pickle
import threading
import time
from collections import defaultdict
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import requests
from django.utils import timezone

from jobs.backends.base import Backend, BackendError, NotSent
from tests.support.fake_backend import FakeBackend
from tests.support.needs import ROOT


class RemoteFakeBackend(Backend):
    """What the workers use."""

    label = "the fake"
    launch_timeout = timedelta(seconds=8)
    poll_interval = timedelta(seconds=float(os.environ.get("FAKE_BACKEND_POLL_SECONDS", 1)))
    log_interval = timedelta(minutes=2)

    def launch(self, launch):
        if timezone.now() > launch.send_by:
            raise NotSent
        return self._call("launch", launch)

    def find(self, refs):
        return self._call("find", refs)

    def observe(self, refs):
        return self._call("observe", refs)

    def stop(self, ref):
        self._call("stop", ref)

    def logs(self, ref, cursor, *, follow):
        yield from self._call("logs", ref, cursor)

    def _call(self, *call):
        try:
            reply = requests.post(os.environ["FAKE_BACKEND_URL"], pickle.dumps(call), timeout=20)
            reply.raise_for_status()
        except requests.RequestException as error:
            raise BackendError(type(error).__name__) from error
        result = pickle.loads(reply.content)
        if isinstance(result, BackendError):
            raise result
        return result


class FakeServer(ThreadingHTTPServer):
    """`with FakeServer() as server: Stack(env=server.env)`. Hold `lock` while touching `backend`."""

    request_queue_size = 128

    def __init__(self, launch_seconds=0.0):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.backend, self.lock = FakeBackend(), threading.Lock()
        self.launch_seconds = launch_seconds  # before a launch counts, and again before it is answered
        self.cut_off = False
        self.observed = defaultdict(list)  # by job, when it was asked about
        self.env = {
            "DJANGO_SETTINGS_MODULE": "tests.support.remote_fake_settings",
            "PYTHONPATH": str(ROOT),
            "FAKE_BACKEND_URL": f"http://127.0.0.1:{self.server_port}",
        }
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """A killed worker's broken pipe is expected."""

    def answer(self, method, *arguments):
        pause = self.launch_seconds if method == "launch" else 0
        time.sleep(pause)
        if self.cut_off:
            raise ConnectionAbortedError
        with self.lock:
            if method == "observe":
                for ref in arguments[0]:
                    self.observed[ref.name].append(time.monotonic())
            if method == "logs":
                return list(self.backend.logs(*arguments, follow=False))
            result = getattr(self.backend, method)(*arguments)
        time.sleep(pause)
        if self.cut_off:
            raise ConnectionAbortedError
        return result


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        call = pickle.loads(self.rfile.read(int(self.headers["Content-Length"])))
        body = pickle.dumps(self.server.answer(*call))
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass
