"""A job's own `max_duration` and `max_cost`: keys of a spec, or labels, which are all that `sky` takes."""

from collections.abc import Callable, Mapping
from datetime import timedelta
from decimal import Decimal
from typing import Any

from gpuplatform.core.money import CENT, dollars, parse_dollars, plain
from gpuplatform.formats.durations import format_duration, parse_duration
from gpuplatform.formats.spelling import shown
from jobs.spec.checker import SpecValue
from jobs.spec.labels import decode_label

MAX_COST = Decimal(1_000_000_000)


def parse_cost(text: str) -> Decimal:
    amount = parse_dollars(text)
    if not CENT <= amount <= MAX_COST or amount % CENT:
        raise ValueError(
            f"{shown(text)} is not an amount from $0.01 to ${MAX_COST:,} in whole cents. Write it like 500."
        )
    return amount


PARSERS: dict[str, Callable[[str], Any]] = {"max_duration": parse_duration, "max_cost": parse_cost}


def as_written(limit: timedelta | Decimal) -> str:
    """As a spec, a label or a form holds it."""
    return format_duration(limit) if isinstance(limit, timedelta) else plain(limit)


def as_shown(limit: timedelta | Decimal) -> str:
    return format_duration(limit) if isinstance(limit, timedelta) else dollars(limit)


def parse_label(key: str, label: str) -> Any:
    """Our own answer to `sky` holds 12.5 encoded, as GCP takes no dot. Raises ValueError."""
    return PARSERS[key](decode_label(label))


def read_limits(*places: Mapping[str, SpecValue]) -> dict[str, Any]:
    """Those that are written, by key. One file then means the same here and to `sky launch`."""
    limits: dict[str, Any] = {}
    for key, value in ((key, place[key]) for place in places for key in PARSERS if key in place):
        if value.text() is None:
            continue
        try:
            limit = PARSERS[key](value.node.keyword)  # type: ignore[attr-defined]
        except ValueError as error:
            value.report("invalid", f"{value.field}: {error}")
            continue
        if limits.setdefault(key, limit) != limit:
            value.report("conflict", f"{key} is written twice, with two values. Keep one.")
    return limits
