"""Charge what jobs left of a committed cluster's price, so that its month adds up to that price."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from decimal import Decimal

from django.db import transaction
from django.db.models import QuerySet, Sum

from costs import clock, ledger, periods
from costs.accrual import ZERO
from costs.charges import clusters, posting
from costs.models import Charge, ChargeKind, Commitment
from gpuplatform.core.money import to_micro
from jobs.catalog.models import Cluster

UsdByOwner = dict[int | None, Decimal]


def charges_of(cluster: str) -> QuerySet[Charge]:
    return Charge.objects.filter(kind=ChargeKind.UNUSED_COMMITMENT, cluster=cluster)


def committed_today() -> list[str]:
    today = clock.today()
    terms = Commitment.objects.filter(first_day__lte=today).exclude(last_day__lt=today)
    return list(terms.values_list("cluster", flat=True))


def days_in(term: Commitment, month: date, today: date) -> list[date]:
    """The days of the month that the term has reached. Today counts whole."""
    last = min(periods.month_end(month), term.last_day or today, today)
    return list(periods.days(max(month, term.first_day), last))


def price_of(term: Commitment, month: date, days: int) -> Decimal:
    return to_micro(term.usd_per_month * days / periods.month_end(month).day)


def pro_rata(usd: Decimal, weights: Mapping[int | None, Decimal]) -> UsdByOwner:
    """The shares add up to `usd`, as it is their running total that is rounded. With none, unattributed."""
    positive = {owner_id: weight for owner_id, weight in weights.items() if weight > 0} or {None: Decimal(1)}
    whole = sum(positive.values())
    shares, so_far, shared = {}, ZERO, ZERO
    for owner_id in sorted(positive, key=lambda owner_id: owner_id or 0):
        so_far += positive[owner_id]
        shares[owner_id] = to_micro(usd * so_far / whole) - shared
        shared += shares[owner_id]
    return shares


def _unused(cluster: str, terms: Sequence[Commitment], since: date) -> Iterator[tuple[date, UsdByOwner]]:
    """For each term, each of its months."""
    today = clock.today()
    for term in terms:
        start, end = max(term.first_day, since), min(term.last_day or today, today)
        if start > end:
            continue
        used = clusters.used(cluster, start, end, "usd", by="cost_owner")
        for month in periods.months(start, end):
            days = days_in(term, month, today)
            billed: UsdByOwner = defaultdict(Decimal)
            for day in days:
                for owner_id, usd in used[day].items():
                    billed[owner_id] += usd
            unused = price_of(term, month, len(days)) - sum(billed.values())
            yield month, {term.unused_to_id: unused} if term.unused_to_id else pro_rata(unused, billed)


def _due(cluster: str, since: date = date.min) -> dict[date, UsdByOwner]:
    """What is wanted for each month in which that is not what is posted."""
    wanted: dict[date, UsdByOwner] = defaultdict(lambda: defaultdict(Decimal))
    for month, shares in _unused(cluster, list(Commitment.objects.filter(cluster=cluster)), since):
        for owner_id, usd in shares.items():
            wanted[month][owner_id] += usd
    sums = charges_of(cluster).filter(usage_day__gte=since).values_list("usage_day", "cost_owner")
    posted = {row for row in sums.annotate(Sum("usd")) if row[-1]}
    rows = {(month, *share) for month, shares in wanted.items() for share in shares.items() if share[1]}
    return {month: wanted[month] for month, _, _ in rows ^ posted}


def _source(cluster: str, month: date) -> posting.Source:
    """A month keeps the provider that it was first posted to, as an attempt does."""
    posted_to = charges_of(cluster).filter(usage_day=month).values_list("provider", flat=True).first()
    paid = Cluster.objects.filter(name=cluster).values_list("provider", flat=True).first()
    return posting.Source(ChargeKind.UNUSED_COMMITMENT, posted_to or paid or cluster, cluster)


def post(cluster: str) -> list[date]:
    """Bring all its months up to date, and return those that changed."""
    # Reading every month can take a while, so the ledger is locked only to read again those that are due.
    if not (due := _due(cluster)):
        return []
    with transaction.atomic():
        ledger.lock()
        due = _due(cluster, since=min(due))
        for month in sorted(due):
            posting.post(_source(cluster, month), month, due[month])
    return sorted(due)


def post_due() -> None:
    """Of the clusters that have a term, or had one."""
    charged = Charge.objects.filter(kind=ChargeKind.UNUSED_COMMITMENT).values_list("cluster")
    for (cluster,) in sorted(charged.union(Commitment.objects.order_by().values_list("cluster"))):
        post(cluster)
