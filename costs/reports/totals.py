"""Sums of a selection: the one query layer behind pages, API, statements and budgets."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date
from decimal import Decimal
from typing import Any, NamedTuple

from django.db import connection, transaction
from django.db.models import Q, QuerySet, Sum

from costs.accrual import ZERO
from costs.models import Charge
from costs.reports.dimensions import CHARGES, DAY, EXPIRED, PERIODS, WEEK, Dimension, dimension_named
from costs.reports.selection import Selection, of_kind_usage


class Spend(NamedTuple):
    """`usd` holds the charges, the unattributed and the estimated dollars; `gpu_hours` the unpriced hours."""

    usd: Decimal = ZERO
    gpu_hours: Decimal = ZERO
    unpriced_gpu_hours: Decimal = ZERO
    unpriced_seconds: Decimal = ZERO  # machines without a GPU can be unpriced too
    unattributed_usd: Decimal = ZERO
    estimated_usd: Decimal = ZERO
    saved_usd: Decimal = ZERO
    charges_usd: Decimal = ZERO

    def plus(self, other: "Spend") -> "Spend":
        return Spend(*(mine + theirs for mine, theirs in zip(self, other, strict=True)))

    def minus(self, other: "Spend") -> "Spend":
        return Spend(*(mine - theirs for mine, theirs in zip(self, other, strict=True)))

    @property
    def jobs_usd(self) -> Decimal:
        return self.usd - self.charges_usd

    @property
    def known_usd(self) -> Decimal | None:
        """None when all of it is unpriced, so that it never reads as free."""
        return None if self.unpriced_seconds > 0 and not self.usd else self.usd


Breakdown = dict[tuple[str, ...], Spend]


class GroupTotal(NamedTuple):
    keys: tuple[str, ...]  # one for each group
    spend: Spend


class Summary(NamedTuple):
    total: Spend
    rows: list[GroupTotal]


def _sums(in_buckets: Q) -> dict[str, Sum]:
    """One for each field of `Spend` that jobs add to."""
    return {
        "sum_usd": Sum("usd"),
        "sum_gpu_hours": Sum("gpu_hours"),
        "sum_unpriced_gpu_hours": Sum("gpu_hours", filter=Q(priced=False) & in_buckets),
        "sum_unpriced_seconds": Sum("seconds", filter=Q(priced=False) & in_buckets),
        "sum_unattributed_usd": Sum("usd", filter=Q(cost_owner=None) & in_buckets),
        "sum_estimated_usd": Sum("usd", filter=Q(estimated=True) & in_buckets),
        "sum_saved_usd": Sum("saved_usd", filter=Q(spot=True)),
    }


@contextmanager
def one_snapshot() -> Iterator[None]:
    """Let several reads agree, though running jobs are posted between them."""
    if connection.in_atomic_block:
        yield
        return
    with transaction.atomic():
        with connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        yield


def _spend(row: Mapping[str, Any]) -> Spend:
    return Spend._make(Decimal(row.get(f"sum_{name}") or 0) for name in Spend._fields)


def add_up(parts: Iterable[Spend]) -> Spend:
    return Spend(*(sum(column, ZERO) for column in zip(*parts, strict=True)))


def percent_change(now: Decimal, before: Decimal) -> int | None:
    return round((now - before) / before * 100) if before > 0 else None


def total(selection: Selection) -> Spend:
    return _total_of_jobs(selection).plus(total_charged(selection))


def _total_of_jobs(selection: Selection) -> Spend:
    sums = _sums(selection.in_buckets())
    return add_up(_spend(source.aggregate(**sums)) for source in selection.usage(by_day=False))


def total_charged(selection: Selection) -> Spend:
    return add_up(_charged(selection, [], selection.in_buckets()).values())


def failed_usd(selection: Selection) -> Decimal | None:
    """What the jobs that are now failed cost. None when all of it is unpriced."""
    if selection.is_everything:
        failed = selection.cost_records().filter(failed=True)
        whole = failed.filter(selection.between("first_day", "last_day"))
        cut = selection.entries().filter(job__in=failed.filter(selection.over_its_ends()).values("job"))
        usd = sum((rows.aggregate(sum=Sum("usd", default=ZERO))["sum"] for rows in (whole, cut)), ZERO)
        if usd:
            return usd
    return total(selection.but(state="failed")).known_usd


def retained(selection: Selection) -> Spend:
    """The total without the jobs that retention has removed."""
    of_jobs = _spend(selection.entries().aggregate(**_sums(selection.in_buckets())))
    return of_jobs.plus(total_charged(selection))


def _grouped(
    sources: list[QuerySet[Any]], dimensions: Sequence[Dimension], in_buckets: Q, last_day: date | None
) -> Breakdown:
    columns = {f"key{place}": dimension for place, dimension in enumerate(dimensions)}
    values = {column: dimension.value for column, dimension in columns.items()}
    sources = [source if source.model is Charge else of_kind_usage(source) for source in sources]
    rows = [row for source in sources for row in source.values(**values).annotate(**_sums(in_buckets))]
    keys = {column: each.keys({row[column] for row in rows}, last_day) for column, each in columns.items()}
    found: Breakdown = {}
    for row in rows:
        key = tuple(keys[column][row[column]] for column in columns)
        found[key] = found[key].plus(_spend(row)) if key in found else _spend(row)
    return found


def _charged(selection: Selection, dimensions: Sequence[Dimension], in_buckets: Q) -> Breakdown:
    """The charges. They have `CHARGES` in each dimension that only jobs have."""
    own = [dimension.of_charges for dimension in dimensions if dimension.of_charges]
    found: Breakdown = defaultdict(Spend)
    for key, spend in _grouped([selection.charges()], own or [DAY], in_buckets, selection.end).items():
        parts = iter(key)
        whole_key = tuple(next(parts) if dimension.of_charges else CHARGES for dimension in dimensions)
        charged = Spend(usd=spend.usd, unattributed_usd=spend.unattributed_usd, charges_usd=spend.usd)
        found[whole_key] = found[whole_key].plus(charged)
    return found


def breakdown(selection: Selection, *groups: str, as_booked: bool = False) -> Breakdown:
    """Spend by one or more dimensions. The parts add up to `total(selection)`.

    With `as_booked`, for rows that are periods, a bucket is not lowered by settling it later.
    """
    in_buckets = Q(reverses_day=None) if as_booked else selection.in_buckets()
    dimensions = [dimension_named(group) for group in groups]
    if selection.needs_jobs or all(dimension.is_in_totals for dimension in dimensions):
        found = _grouped(_usage(selection, dimensions), dimensions, in_buckets, selection.end)
    else:
        with one_snapshot():
            found = _grouped([selection.entries()], dimensions, in_buckets, selection.end)
            _add(found, _expired(selection, dimensions, in_buckets, found))
    _add(found, _charged(selection, dimensions, in_buckets))
    return {key: spend for key, spend in found.items() if any(spend)}


def _usage(selection: Selection, dimensions: Sequence[Dimension]) -> list[QuerySet[Any]]:
    return selection.usage(by_day=DAY in dimensions or WEEK in dimensions)


def _add(found: Breakdown, more: Breakdown) -> None:
    for key, spend in more.items():
        found[key] = found.get(key, Spend()).plus(spend)


def _expired(
    selection: Selection, dimensions: Sequence[Dimension], in_buckets: Q, retained: Breakdown
) -> Breakdown:
    """What the daily totals hold beyond the entries. It has `EXPIRED` in each dimension that totals lack."""
    in_totals = [dimension for dimension in dimensions if dimension.is_in_totals]
    whole = (
        _grouped(_usage(selection, in_totals), in_totals, in_buckets, selection.end)
        if in_totals
        else {(): _total_of_jobs(selection)}
    )
    rest: Breakdown = defaultdict(Spend)
    for key, spend in whole.items():
        known = dict(zip(in_totals, key, strict=True))
        rest[tuple(known.get(dimension, EXPIRED) for dimension in dimensions)] = spend
    for key, spend in retained.items():
        known = {each: part for each, part in zip(dimensions, key, strict=True) if each.is_in_totals}
        expired_key = tuple(known.get(dimension, EXPIRED) for dimension in dimensions)
        rest[expired_key] = rest[expired_key].minus(spend)
    return rest


def in_order(spent: Breakdown, groups: Sequence[str]) -> list[GroupTotal]:
    """Periods in the order of time; within one, or without any, the costliest first."""

    def place(row: GroupTotal) -> tuple[object, ...]:
        periods = [key for group, key in zip(groups, row.keys, strict=True) if group in PERIODS]
        return periods, -row.spend.usd, -row.spend.gpu_hours, row.keys

    return sorted((GroupTotal(keys, spend) for keys, spend in spent.items()), key=place)


def summary(selection: Selection, *groups: str) -> Summary:
    over_time = any(group in PERIODS for group in groups)
    with one_snapshot():
        spent = breakdown(selection, *groups, as_booked=over_time)
        whole = total(selection) if over_time else add_up(spent.values())
    return Summary(whole, in_order(spent, groups))
