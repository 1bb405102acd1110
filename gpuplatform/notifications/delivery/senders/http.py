"""One POST to an address that a user chose: guarded, bounded in time, and never redirected."""

import socket
import threading
from contextlib import closing, suppress
from http.client import responses
from typing import Any

import requests
from django.conf import settings
from django.utils import timezone
from requests.adapters import HTTPAdapter
from requests_hardened.ip_filter import InvalidIPAddress
from requests_hardened.ip_filter_adapter import IPFilterAdapter

from gpuplatform import __version__
from gpuplatform.notifications.addresses import PRIVATE
from gpuplatform.notifications.delivery.retries import read_retry_after
from gpuplatform.notifications.delivery.senders.result import SendResult

DEADLINE_SECONDS: float = 15


class Deadline:
    """Cuts an adapter's connection off. A timeout alone starts again with each byte that arrives."""

    def __init__(self, adapter: Any) -> None:
        self.passed = False
        self._sockets: list[socket.socket] = []
        self._timer = threading.Timer(DEADLINE_SECONDS, self._cut)
        self._timer.daemon = True
        self._find_pool = adapter.get_connection_with_tls_context
        adapter.get_connection_with_tls_context = self._watched_pool
        self._timer.start()

    def _watched_pool(self, *args: Any, **kwargs: Any) -> Any:
        pool, deadline = self._find_pool(*args, **kwargs), self

        class Watched(pool.ConnectionCls):  # type: ignore[name-defined,misc]
            def _new_conn(self) -> Any:
                connected = super()._new_conn()
                deadline._sockets.append(connected.dup())  # TLS takes the original away
                if deadline.passed:
                    deadline._cut()
                return connected

        pool.ConnectionCls = Watched
        return pool

    def _cut(self) -> None:
        self.passed = True
        for each in self._sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self._timer.cancel()
        for each in self._sockets:
            each.close()


def post(url: str, body: str, headers: dict[str, str]) -> SendResult:
    headers = {"Content-Type": "application/json", "User-Agent": f"gpuplatform/{__version__}", **headers}
    request = requests.Request("POST", url, headers, data=body.encode()).prepare()
    # The filter resolves the name once, and connects to the very address that it checked.
    is_https = url.lower().startswith("https:")
    adapter = HTTPAdapter() if settings.WEBHOOK_ALLOW_PRIVATE else IPFilterAdapter(is_https)
    too_slow = SendResult(f"No answer within {DEADLINE_SECONDS:g} seconds.")
    with closing(adapter), closing(Deadline(adapter)) as deadline:
        try:
            # An adapter, unlike a session, knows no redirect, proxy or .netrc. The body is never read.
            verify = settings.WEBHOOK_CA_BUNDLE or True
            with adapter.send(request, stream=True, timeout=DEADLINE_SECONDS, verify=verify) as response:
                return too_slow if deadline.passed else _result_of(response)
        except InvalidIPAddress:
            return SendResult(PRIVATE, is_permanent=True)
        except requests.RequestException as error:
            if deadline.passed or isinstance(error, requests.Timeout):
                return too_slow
            if isinstance(error, requests.exceptions.SSLError):
                return SendResult("TLS failed. Check the receiver's certificate.")
            return SendResult("Could not connect: the name is not known, or the receiver is down or hung up.")


def _result_of(response: requests.Response) -> SendResult:
    status = response.status_code
    detail = f"{status} {responses.get(status, '')}".strip()
    if 300 <= status < 400:
        detail += ". Redirects are not followed: use the final address."
    return SendResult(
        detail,
        status,
        delivered=200 <= status < 300,
        is_permanent=status == 410,
        retry_after=read_retry_after(response.headers.get("Retry-After", ""), timezone.now()),
    )
