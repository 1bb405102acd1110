"""Raw samples from Prometheus. A step, a look-back or an average there would hide gaps and bad values."""

import json
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypedDict

import requests
from django.conf import settings
from requests.auth import AuthBase

from reaper.prometheus.address import Endpoint

TIMEOUT = (5, 30)
# Azure's service may return a label's name in any case.
_SPELLINGS = {name.lower(): name for name in ("GPU_I_ID", "Hostname", "UUID", "modelName")}


class RawSeries(TypedDict):
    metric: dict[str, str]
    values: Sequence[tuple[float, str]]


class PrometheusError(Exception):
    """Ends the sentence "Prometheus ...". It never holds the address, which may hold a password."""


@dataclass
class _Bearer(AuthBase):
    token: str = field(repr=False)

    def __call__(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {self.token}"
        return request


def _bearer_for(address: Endpoint) -> _Bearer | None:
    """An admin may give a cluster any address, so only the operator's own gets the operator's token."""
    path, token = settings.PROMETHEUS_TOKEN_FILE, settings.PROMETHEUS_TOKEN
    if address.url != settings.PROMETHEUS_URL or not (path or token):
        return None
    name = "PROMETHEUS_TOKEN_FILE" if path else "PROMETHEUS_TOKEN"
    try:
        token = (Path(path).read_text("utf-8-sig", "replace") if path else token).strip()
    except OSError as error:
        raise PrometheusError(f"was not asked, as {name} cannot be read ({error.strerror})") from None
    if not re.fullmatch("[!-~]+", token):
        raise PrometheusError(f"was not asked, as {name} must hold one token and nothing else")
    return _Bearer(token)


def samples_of_each(
    address: Endpoint, metrics: Sequence[str], start: int, end: int
) -> Iterator[tuple[str, list[RawSeries]]]:
    """The server works on the next metric while the caller reads this one."""
    with ThreadPoolExecutor(max_workers=1) as pool:
        responses = pool.map(lambda metric: _ask(address, metric, start, end), metrics)
        yield from zip(metrics, map(_series_in, responses), strict=True)


def _ask(address: Endpoint, metric: str, start: int, end: int) -> requests.Response:
    matchers = ",".join(f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in address.labels)
    query = {"query": f"{metric}{{{matchers}}}[{end - start}s]", "time": str(end)}
    url = f"{address.url.rstrip('/')}/api/v1/query"
    try:
        response = requests.get(url, query, auth=_bearer_for(address), timeout=TIMEOUT)
    except requests.RequestException:
        raise PrometheusError("does not answer") from None
    if response.status_code in (401, 403):
        raise PrometheusError(f"wants a valid token or password (status {response.status_code})")
    if response.status_code != 200:
        raise PrometheusError(f"answers with status {response.status_code}")
    return response


def _series_in(response: requests.Response) -> list[RawSeries]:
    try:
        reply = json.loads(response.content, object_hook=_with_tuples)
        # A partial failure is a 200 too, and what it leaves out may be the busy part.
        if reply.get("warnings"):
            raise PrometheusError("warns that its answer may be partial")
        result: list[RawSeries] = reply["data"]["result"]
        if not all("metric" in series and "values" in series for series in result):
            raise LookupError
        for series in result:
            labels = series["metric"].items()
            series["metric"] = {_SPELLINGS.get(name.lower(), name.lower()): value for name, value in labels}
        return result
    except (ValueError, LookupError, TypeError, AttributeError):
        raise PrometheusError("answers with something that is not a query result") from None


def _with_tuples(parsed: dict[str, Any]) -> dict[str, Any]:
    """Python's garbage collector skips tuples of numbers and text. Lists cost it more than the parsing."""
    if isinstance(parsed.get("values"), list):
        parsed["values"] = tuple(map(tuple, parsed["values"]))
    return parsed
