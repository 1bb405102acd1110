"""Gunicorn's threaded worker, with a limit on how long a slow client may hold a thread."""

import errno
import socket
import time
from contextlib import suppress
from typing import Any

from gunicorn.workers.gthread import ThreadWorker

READ_SECONDS = 10.0
WRITE_SECONDS = 60.0
SLOWEST_BYTES_PER_SECOND = 2000
TIMED_OUT = b"HTTP/1.1 408 Request Timeout\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"


class ClientSocket(socket.socket):
    """Waiting for a request uses up `seconds_left`, and what arrives earns some of it back.

    So a large upload may take as long as it needs, while one that stalls or trickles is cut off.
    """

    seconds_left = READ_SECONDS

    def setblocking(self, flag: bool, /) -> None:
        self.settimeout(WRITE_SECONDS if flag else 0)

    def recv(self, size: int, flags: int = 0, /) -> bytes:
        if self.gettimeout() != WRITE_SECONDS:  # Gunicorn has set a limit of its own.
            return super().recv(size, flags)
        began = time.monotonic()
        self.settimeout(max(self.seconds_left, 0.001))
        try:
            data = super().recv(size, flags)
        except TimeoutError:
            with suppress(OSError):
                self.sendall(TIMED_OUT)
                self.shutdown(socket.SHUT_RDWR)
            # An empty read would pass half of the body off as all of it.
            raise ConnectionResetError(errno.ECONNRESET, "The request took too long to arrive.") from None
        finally:
            self.settimeout(WRITE_SECONDS)
        earned = len(data) / SLOWEST_BYTES_PER_SECOND - (time.monotonic() - began)
        self.seconds_left = min(self.seconds_left + earned, READ_SECONDS)
        return data


class Worker(ThreadWorker):  # type: ignore[misc]
    def enqueue_req(self, conn: Any) -> None:
        if not isinstance(conn.sock, ClientSocket):
            conn.sock = ClientSocket(fileno=conn.sock.detach())
        conn.sock.seconds_left = READ_SECONDS
        super().enqueue_req(conn)
