"""One HTTP exchange: sent once, and cut off at its deadline however slowly the server answers."""

import http.client
import socket
import threading
import time
from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager, suppress
from queue import Empty, Full, Queue
from urllib.parse import urlsplit

from jobs.backends.base import BackendError, NotSent

CONNECT_SECONDS = 10
CHUNK_BYTES = 64 * 1024
TOO_LATE = "The time for the call to SkyPilot ran out before it was sent."


class Exchange:
    """`http.client`, because `requests` times each read and not the whole, and hides whether it sent."""

    def __init__(self, url: str, seconds: float, first_reply: float | None = None) -> None:
        self._deadline = time.monotonic() + seconds
        address = urlsplit(url)
        self._target = address.path + (f"?{address.query}" if address.query else "")
        kind = http.client.HTTPSConnection if address.scheme == "https" else http.client.HTTPConnection
        if address.scheme not in ("http", "https") or not address.hostname:
            raise NotSent("SKYPILOT_API_SERVER_ENDPOINT is not an http:// or https:// address.")
        if seconds <= 0:
            raise NotSent(TOO_LATE)
        try:
            self._connection = kind(address.hostname, address.port, timeout=min(seconds, CONNECT_SECONDS))
            self._connection.connect()
        except (OSError, ValueError) as error:
            raise NotSent(f"SkyPilot cannot be reached: {error}") from error
        self._socket: socket.socket = self._connection.sock
        self._socket.settimeout(first_reply)
        self._timer = threading.Timer(self._deadline - time.monotonic(), self._cut)
        self._timer.daemon = True
        self._timer.start()

    def __enter__(self) -> "Exchange":
        return self

    def __exit__(self, *exception: object) -> None:
        self._timer.cancel()
        self._cut()
        self._connection.close()

    def send(self, method: str, headers: Mapping[str, str], body: bytes | None) -> http.client.HTTPResponse:
        if self._is_late():
            raise NotSent(TOO_LATE)
        with self._failures():
            self._connection.request(method, self._target, body, dict(headers))
            return self._connection.getresponse()

    def read(self, response: http.client.HTTPResponse) -> bytes:
        with self._failures():
            return response.read()

    def chunks(self, response: http.client.HTTPResponse, timeout: float) -> Generator[bytes, None, None]:
        """The body as it arrives, and an empty chunk after each `timeout` seconds of silence."""
        arrived: Queue[bytes | BackendError] = Queue(maxsize=16)
        closed = threading.Event()
        self._socket.settimeout(None)

        def put(item: bytes | BackendError) -> None:
            while not closed.is_set():
                with suppress(Full):
                    arrived.put(item, timeout=timeout)
                    return

        def receive() -> None:
            try:
                with self._failures():
                    while not closed.is_set() and (chunk := response.read1(CHUNK_BYTES)):
                        put(chunk)
                put(b"")
            except BackendError as error:
                put(error)

        receiver = threading.Thread(target=receive, daemon=True)
        receiver.start()
        try:
            while True:
                try:
                    item = arrived.get(timeout=timeout)
                except Empty:
                    yield b""
                    continue
                if isinstance(item, BackendError):
                    raise item
                if not item:
                    return
                yield item
        finally:
            closed.set()
            self._cut()
            receiver.join()

    def _is_late(self) -> bool:
        return time.monotonic() >= self._deadline

    def _cut(self) -> None:
        with suppress(OSError):
            # On the plain socket, as TLS's own shutdown is not safe beside a thread that reads.
            socket.socket.shutdown(self._socket, socket.SHUT_RDWR)

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except (OSError, http.client.HTTPException) as error:
            if not self._is_late():
                raise BackendError(f"The connection to SkyPilot broke: {error!r}") from error
        # Also without an error: a reply that was cut off can look complete.
        if self._is_late():
            raise BackendError("SkyPilot did not answer in time.")
