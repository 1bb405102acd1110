"""Raw samples from Prometheus. A step, a look-back or an average there would hide gaps and bad values."""

import json
from typing import TypedDict

import requests

from reaper.prometheus.address import Address

TIMEOUT = (5, 30)


class RawSeries(TypedDict):
    metric: dict[str, str]
    values: list[tuple[float, str]]


class Unreadable(Exception):
    """Ends the sentence "Prometheus ...". It never holds the address, which may hold a password."""


def samples(address: Address, metric: str, start: int, end: int) -> list[RawSeries]:
    matchers = ",".join(f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in address.labels)
    query = {"query": f"{metric}{{{matchers}}}[{end - start}s]", "time": str(end)}
    try:
        response = requests.get(f"{address.url.rstrip('/')}/api/v1/query", query, timeout=TIMEOUT)
    except requests.RequestException:
        raise Unreadable("does not answer") from None
    if response.status_code != 200:
        raise Unreadable(f"answers with status {response.status_code}")
    try:
        reply = response.json()
        # A partial failure is a 200 too, and what it leaves out may be the busy part.
        if reply.get("warnings"):
            raise Unreadable("warns that its answer may be partial")
        return [RawSeries(metric=one["metric"], values=one["values"]) for one in reply["data"]["result"]]
    except (ValueError, LookupError, TypeError, AttributeError):
        raise Unreadable("answers with something that is not a query result") from None
