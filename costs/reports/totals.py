"""Sums of a selection: the one query layer behind pages, API, statements and budgets."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from datetime import date
from decimal import Decimal
from typing import Any, NamedTuple

from django.db import connection, models, transaction
from django.db.models import Q, QuerySet, Sum
from django.db.models.functions import TruncMonth

from costs.accrual import ZERO
from costs.reports.selection import NONE, UNATTRIBUTED, Selection
from gpuplatform.accounts.models import CostOwner, Team

# The user of spend whose jobs retention has removed.
EXPIRED = "(expired)"


class Group(models.TextChoices):
    TEAM = "team", "Team"
    COST_OWNER = "cost_owner", "Cost owner"
    USER = "user", "User"
    PROVIDER = "provider", "Provider"
    ACCELERATOR = "accelerator", "GPU type"
    SPOT = "spot", "Spot"
    DAY = "day", "Day"
    MONTH = "month", "Month"


class Spend(NamedTuple):
    """`usd` holds the unattributed and the estimated dollars, and `gpu_hours` the unpriced hours."""

    usd: Decimal = ZERO
    gpu_hours: Decimal = ZERO
    unpriced_gpu_hours: Decimal = ZERO
    unpriced_seconds: Decimal = ZERO  # machines without a GPU can be unpriced too
    unattributed_usd: Decimal = ZERO
    estimated_usd: Decimal = ZERO
    saved_usd: Decimal = ZERO

    def plus(self, other: "Spend") -> "Spend":
        return Spend(*(mine + theirs for mine, theirs in zip(self, other, strict=True)))

    def minus(self, other: "Spend") -> "Spend":
        return Spend(*(mine - theirs for mine, theirs in zip(self, other, strict=True)))

    @property
    def known_usd(self) -> Decimal | None:
        """None when all of it is unpriced, so that it never reads as free."""
        return None if self.unpriced_seconds > 0 and not self.usd else self.usd


class GroupTotal(NamedTuple):
    key: str
    spend: Spend


class Summary(NamedTuple):
    total: Spend
    rows: list[GroupTotal]


_SUMS = {
    "sum_usd": Sum("usd"),
    "sum_gpu_hours": Sum("gpu_hours"),
    "sum_unpriced_gpu_hours": Sum("gpu_hours", filter=Q(priced=False)),
    "sum_unpriced_seconds": Sum("seconds", filter=Q(priced=False)),
    "sum_unattributed_usd": Sum("usd", filter=Q(cost_owner=None)),
    "sum_estimated_usd": Sum("usd", filter=Q(estimated=True)),
    "sum_saved_usd": Sum("saved_usd", filter=Q(spot=True)),
}
_COLUMNS: dict[str, Any] = {
    "user": "username",
    "month": TruncMonth("day"),
    "usage_month": TruncMonth("usage_day"),
}


@contextmanager
def one_snapshot() -> Iterator[None]:
    """Let several reads agree, though running jobs are posted between them."""
    outermost = not connection.in_atomic_block
    with transaction.atomic() if outermost else nullcontext():
        if outermost:
            with connection.cursor() as cursor:
                cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        yield


def _spend(sums: Iterable[Decimal | int | None]) -> Spend:
    return Spend(*(Decimal(value) if value else ZERO for value in sums))


def add_up(parts: Iterable[Spend]) -> Spend:
    return Spend(*(sum(column, ZERO) for column in zip(*parts, strict=True)))


def total(selection: Selection) -> Spend:
    return add_up(_spend(source.aggregate(**_SUMS).values()) for source in selection.usage())


def retained(selection: Selection) -> Spend:
    """The part of the total whose jobs retention has not removed."""
    return _spend(selection.entries().aggregate(**_SUMS).values())


def _namer(group: str, values: set[Any]) -> Callable[[Any], str]:
    match group:
        case "team" | "cost_owner":
            model = Team if group == "team" else CostOwner
            names = dict(model.objects.filter(id__in=values).order_by().values_list("id", "name"))
            return lambda pk: names.get(pk, UNATTRIBUTED)
        case "user":
            return lambda name: name or UNATTRIBUTED
        case "spot":
            return lambda spot: "spot" if spot else "on-demand"
        case "day":
            return date.isoformat
        case "month" | "usage_month":
            return lambda day: f"{day:%Y-%m}"
    return lambda text: text or NONE


def _grouped(sources: list[QuerySet[Any]], groups: Sequence[str]) -> dict[tuple[str, ...], Spend]:
    columns = [_COLUMNS.get(group, group) for group in groups]
    rows = [row for source in sources for row in source.values_list(*columns).annotate(**_SUMS)]
    namers = [_namer(group, {row[at] for row in rows}) for at, group in enumerate(groups)]
    found: dict[tuple[str, ...], Spend] = {}
    for row in rows:
        key, spend = tuple(name(row[at]) for at, name in enumerate(namers)), _spend(row[len(groups) :])
        found[key] = found[key].plus(spend) if key in found else spend
    return found


def breakdown(selection: Selection, *groups: str) -> dict[tuple[str, ...], Spend]:
    """Spend by one or more of `Group`. The parts add up to `total(selection)`."""
    if Group.USER not in groups or selection.needs_jobs:
        found = _grouped(selection.usage(), groups)
    else:
        with one_snapshot():
            found = _grouped([selection.entries()], groups)
            found |= _expired(selection, groups, found)
    return {key: spend for key, spend in found.items() if any(spend)}


def _expired(
    selection: Selection, groups: Sequence[str], kept: dict[tuple[str, ...], Spend]
) -> dict[tuple[str, ...], Spend]:
    """What the daily totals hold beyond the entries, which alone know the user."""
    at = groups.index(Group.USER)
    others = [*groups[:at], *groups[at + 1 :]]
    rest: dict[tuple[str, ...], Spend] = (
        _grouped(selection.usage(), others) if others else {(): total(selection)}
    )
    for key, spend in kept.items():
        without_user = (*key[:at], *key[at + 1 :])
        rest[without_user] = rest.get(without_user, Spend()).minus(spend)
    return {(*key[:at], EXPIRED, *key[at:]): spend for key, spend in rest.items()}


def ranked(spend_by_key: dict[str, Spend]) -> list[GroupTotal]:
    rows = [GroupTotal(key, spend) for key, spend in spend_by_key.items()]
    return sorted(rows, key=lambda row: (-row.spend.usd, -row.spend.gpu_hours, row.key))


def summary(selection: Selection, group: str) -> Summary:
    """Days and months in order; anything else costliest first."""
    by_key = {key: spend for (key,), spend in breakdown(selection, group).items()}
    in_time = group in (Group.DAY, Group.MONTH)
    rows = [GroupTotal(*item) for item in sorted(by_key.items())] if in_time else ranked(by_key)
    return Summary(add_up(by_key.values()), rows)
