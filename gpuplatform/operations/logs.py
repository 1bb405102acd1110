"""Log lines, as text or as JSON, with whatever would let a reader in taken out."""

import logging
import re
import time
from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from pythonjsonlogger.json import JsonFormatter

HIDDEN = "[hidden]"
SHORTEST_SECRET = 8  # hiding a shorter one would garble ordinary words
# In each, the group stays and the rest goes.
_CREDENTIALS = [
    re.compile(r"(/accounts/password/)[\w-]+/[\w-]+"),
    re.compile(r"(://)[^\s/]+(?=@)"),
    re.compile(r"\b(Bearer |Basic )[\w.:~+/=-]{16,}"),
    re.compile(r"([?&][\w-]{0,30}(?:code|state|token|key|secret|password)=)[^\s&'\"]+", re.IGNORECASE),
]
# Libraries attach whole requests and tasks to their records, so other fields are dropped.
_FIELDS = ("time", "level", "logger", "process", "message", "traceback")
_REQUEST_FIELDS = ("method", "path", "status", "milliseconds", "user")

request_logger = logging.getLogger("gpuplatform.request")


def without_secrets(text: str) -> str:
    for secret in settings.OWN_SECRETS:
        if len(secret) >= SHORTEST_SECRET:
            text = text.replace(secret, HIDDEN)
    for pattern in _CREDENTIALS:
        text = pattern.sub(rf"\1{HIDDEN}", text)
    return text


class TextLines(logging.Formatter):
    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s: %(message)s")

    def format(self, record: logging.LogRecord) -> str:
        return without_secrets(super().format(record))


class JsonLines(JsonFormatter):
    def __init__(self) -> None:
        names = {"levelname": "level", "name": "logger", "exc_info": "traceback"}
        super().__init__(
            "%(levelname)s %(name)s %(process)s %(message)s", rename_fields=names, timestamp="time"
        )

    def process_log_record(self, log_data: dict[str, Any]) -> dict[str, Any]:
        kept = {name: log_data[name] for name in (*_FIELDS, *_REQUEST_FIELDS) if name in log_data}
        return {
            name: without_secrets(value) if isinstance(value, str) else value for name, value in kept.items()
        }


def log_requests(
    get_response: Callable[[HttpRequest], HttpResponse],
) -> Callable[[HttpRequest], HttpResponse]:
    """In place of the web server's access log, which would hold password links and sign-on codes."""

    def middleware(request: HttpRequest) -> HttpResponse:
        began = time.monotonic()
        response = get_response(request)
        if request_logger.isEnabledFor(logging.INFO):
            # Only a user who was looked up already: the database may be what has just failed.
            user = vars(request).get("user")
            user = getattr(request, "_cached_user", None) if hasattr(type(user), "_setup") else user
            path = request.path[:500].encode("unicode_escape").decode()
            fields = {
                "method": request.method,
                "path": path,
                "status": response.status_code,
                "milliseconds": round((time.monotonic() - began) * 1000),
                "user": getattr(user, "username", ""),
            }
            request_logger.info("%s %s %s %s ms %s", *fields.values(), extra=fields)
        return response

    return middleware
