"""A committed cluster's GPUs on each day, so that a cluster which grows or goes leaves its past as it was."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable
from datetime import date
from decimal import Decimal
from typing import NamedTuple

from costs import clock
from costs.charges.commitments import committed_today
from costs.models import ClusterSize
from jobs.catalog.models import ClusterGpu
from jobs.kueue.models import Quota


class Size(NamedTuple):
    """Both are by GPU type, in upper case."""

    counts: dict[str, int] | None  # None if any is unknown
    rates: dict[str, Decimal]


def _current(cluster: str) -> Size:
    gpu_types = {gpu.accelerator.upper(): gpu for gpu in ClusterGpu.objects.filter(cluster__name=cluster)}
    counts: dict[str, int] = defaultdict(int)
    for name, gpus in Quota.objects.filter(cluster__name=cluster).values_list("accelerator", "gpus"):
        counts[name.upper()] += gpus
    counts.update({name: gpu.count for name, gpu in gpu_types.items() if gpu.count is not None})
    is_known = any(counts.values()) and all(name in counts for name in gpu_types)
    rates = {name: gpu.usd_per_gpu_hour for name, gpu in gpu_types.items() if gpu.usd_per_gpu_hour}
    return Size(dict(counts) if is_known else None, rates)


def _stored(row: ClusterSize) -> Size:
    return Size(row.counts, {name: Decimal(rate) for name, rate in row.rates.items()})


def record() -> None:
    for cluster in committed_today():
        size = _current(cluster)
        latest = ClusterSize.objects.filter(cluster=cluster).last()
        if size.counts and (latest is None or _stored(latest) != size):
            values = {"counts": size.counts, "rates": {name: str(rate) for name, rate in size.rates.items()}}
            ClusterSize.objects.update_or_create(cluster=cluster, first_day=clock.today(), defaults=values)


def by_day(cluster: str) -> Callable[[date], Size]:
    """The first size that was recorded also stands for the days before it."""
    rows, current, today = list(ClusterSize.objects.filter(cluster=cluster)), _current(cluster), clock.today()

    def size_on(day: date) -> Size:
        if not rows or day >= today:
            return current
        return _stored(rows[max(0, bisect_right(rows, day, key=lambda row: row.first_day) - 1)])

    return size_on
