"""Routes for load balancers and Prometheus.

They are answered ahead of all other middleware, as those callers use plain HTTP and a bare address.
"""

from collections.abc import Callable

from django.conf import settings
from django.db import Error
from django.http import HttpRequest, HttpResponse
from django.utils.crypto import constant_time_compare

from gpuplatform.operations import metrics, schema

View = Callable[[HttpRequest], HttpResponse]


def healthz(request: HttpRequest) -> HttpResponse:
    return _text("ok")


def readyz(request: HttpRequest) -> HttpResponse:
    """Redis is not asked: pages and the API work without it, and what they accept waits in the database."""
    if schema.pending_migrations():
        return _text("The database is not migrated. Run `gpuplatform prepare`.", 503)
    return _text("ok")


def scrape(request: HttpRequest) -> HttpResponse:
    if not settings.METRICS_TOKEN:
        return _text("Metrics are off until GPUPLATFORM_METRICS_TOKEN is set.", 404)
    shown = request.headers.get("Authorization", "")
    if not constant_time_compare(shown, f"Bearer {settings.METRICS_TOKEN}"):
        refusal = _text("Send GPUPLATFORM_METRICS_TOKEN as a bearer token.", 401)
        refusal["WWW-Authenticate"] = "Bearer"
        return refusal
    return _text(metrics.exposition().rstrip("\n"), content_type=metrics.CONTENT_TYPE)


ROUTES: dict[str, View] = {"/healthz": healthz, "/readyz": readyz, "/metrics": scrape}


def answer_probes(get_response: View) -> View:
    def middleware(request: HttpRequest) -> HttpResponse:
        if request.path not in ROUTES:
            return get_response(request)
        try:
            return ROUTES[request.path](request)
        except Error:
            return _text("The database does not answer.", 503)

    return middleware


def _text(text: str, status: int = 200, content_type: str = "text/plain; charset=utf-8") -> HttpResponse:
    return HttpResponse(f"{text}\n", content_type, status, headers={"Cache-Control": "no-store"})
