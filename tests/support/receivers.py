"""Real servers on loopback for what the platform sends: HTTP and SMTP."""

import email.policy
import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import pytest
from aiosmtpd.controller import Controller
from standardwebhooks import Webhook

from gpuplatform.notifications.delivery import deliveries
from tests.support.stack import free_port

SECRET = "whsec_" + "dGVzdHMg" * 4
HANG = "hang"  # answers once `release` is set
DRIP = "drip"  # sends a byte of its headers now and then, and never ends them


class Received(NamedTuple):
    path: str
    headers: dict
    body: bytes

    def json(self):
        return json.loads(self.body)

    def verified(self, secret=SECRET):
        return Webhook(secret).verify(self.body, self.headers)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        answer = server.answers.pop(0) if server.answers else 200
        server.requests.append(Received(self.path, dict(self.headers), body))
        with suppress(OSError):
            if answer == DRIP:
                self.wfile.write(b"HTTP/1.1 200 OK\r\nX-Slow: ")
                while not server.release.wait(0.05):
                    self.wfile.write(b".")
                return
            if answer == HANG:
                server.release.wait()
                answer = 200
            status, headers = answer if isinstance(answer, tuple) else (answer, {})
            self.send_response(status)
            for name, value in {"Content-Length": "0", **headers}.items():
                self.send_header(name, value)
            self.end_headers()

    do_GET = do_POST

    def log_message(self, *args):
        pass


class Receiver(ThreadingHTTPServer):
    """Gives its `answers` in turn, and then 200. One is a status, (status, headers), HANG or DRIP."""

    request_queue_size = 64

    def __init__(self, *answers, port=0, tls=None):
        super().__init__(("127.0.0.1", port), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.answers, self.requests, self.release = list(answers), [], threading.Event()
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.server_port}/hook"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *error):
        self.release.set()
        self.shutdown()
        self.server_close()


class MailServer:
    """Gives its `refusals` in turn, and then accepts."""

    def __init__(self):
        self.messages, self.refusals, self.port = [], [], free_port()
        self._controller = Controller(self, "127.0.0.1", self.port, server_hostname="test", ready_timeout=60)

    def __enter__(self):
        self._controller.start()
        return self

    def __exit__(self, *error):
        self._controller.stop()

    async def handle_DATA(self, server, session, envelope):
        if self.refusals:
            return self.refusals.pop(0)
        self.messages.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"


@pytest.fixture
def receiver(settings):
    settings.WEBHOOK_ALLOW_PRIVATE = True
    with Receiver() as server:
        yield server


@pytest.fixture
def mail_server(settings):
    with MailServer() as server:
        settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
        settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", server.port
        yield server


def deliver():
    """Send what is due, in this thread, which alone sees the test's transaction."""
    while due := deliveries.claim():
        for delivery in due:
            deliveries.record(delivery, *deliveries.send(delivery))
