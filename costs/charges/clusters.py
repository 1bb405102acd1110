"""What jobs used of one cluster, by day of use, also where retention has removed them."""

from collections import defaultdict
from datetime import date, timedelta
from decimal import Decimal
from typing import Any

from django.db.models import Q, QuerySet, Sum

from costs import clock
from costs.ledger.storage import billed_under_another_name
from costs.models import DailyTotal, Entry, ExpiredClusterUsage
from jobs.catalog.models import Cluster

# Running jobs change the latest days between two reads, and retention removes nothing so recent.
_RECENT = timedelta(days=7)


def is_on(cluster: str) -> Q:
    """Of entries. An imported job may name the cluster only as its provider."""
    return Q(attempt__cluster=cluster) | Q(attempt__cluster="", provider=cluster)


def used(cluster: str, start: date, end: date, amount: str, by: str) -> dict[date, dict[Any, Decimal]]:
    """The sum of `usd` or `gpu_hours` for each day, by `cost_owner` or `accelerator`.

    The totals know only providers, and a cluster is its own unless it names another. So this takes the totals
    under its name, adds what it billed under another, and takes off what others billed under its name.
    """
    sources: list[tuple[QuerySet[Any], int]] = [(DailyTotal.objects.filter(provider=cluster), 1)]
    for rows in (
        billed_under_another_name(Entry.objects.filter(day__gte=start)),
        ExpiredClusterUsage.objects,
    ):
        sources += [(rows.filter(cluster=cluster), 1), (rows.filter(provider=cluster), -1)]
    found: dict[date, dict[Any, Decimal]] = defaultdict(lambda: defaultdict(Decimal))
    for source, sign in sources:
        days = source.filter(usage_day__range=(start, end))
        for day, key, value in days.values_list("usage_day", by).annotate(Sum(amount)):
            found[day][key] += sign * value
    return found


def last_unknown_day(cluster: str, since: date) -> date | None:
    """The last on which removed jobs may have run there, or elsewhere under the same provider's name.

    Retention has not always noted their cluster.
    """
    providers = dict(Cluster.objects.values_list("name", "provider"))
    provider = providers.pop(cluster, "") or cluster
    if provider == cluster and cluster not in providers.values():
        return None
    sources: list[tuple[QuerySet[Any], int]] = [
        (DailyTotal.objects.filter(day__gte=since), 1),
        (Entry.objects.filter(day__gte=since), -1),
        (ExpiredClusterUsage.objects.all(), -1),
    ]
    unplaced: dict[date, Decimal] = defaultdict(Decimal)
    for source, sign in sources:
        days = source.filter(provider=provider, usage_day__range=(since, clock.today() - _RECENT))
        for day, usd in days.values_list("usage_day").annotate(Sum("usd")):
            unplaced[day] += sign * usd
    return max((day for day, usd in unplaced.items() if usd), default=None)
