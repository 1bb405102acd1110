"""What a commitment's terms may be, for the page and the organisation file."""

from collections.abc import Iterable
from datetime import date
from decimal import Decimal

from django.template.defaultfilters import pluralize

from costs.charges import clusters, commitments
from costs.charges.adjustments import EARLIEST, LARGEST_USD
from costs.models import Commitment, Statement
from gpuplatform.core.locks import lock_for_transaction
from gpuplatform.core.money import dollars

PRO_RATA = "pro-rata"


def lock() -> None:
    """Changes take turns, so that two of them cannot leave terms that overlap. Before the ledger's lock."""
    lock_for_transaction("commitments")


def errors(term: Commitment, others: Iterable[Commitment]) -> dict[str, str]:
    """By field. `others` are the cluster's other terms."""
    found = {}
    last_day = term.last_day or date.max
    if not Decimal(0) < term.usd_per_month <= LARGEST_USD:
        found["usd_per_month"] = f"Give a price above 0, of at most {LARGEST_USD:,}."
    if term.first_day < EARLIEST:
        found["first_day"] = f"Give a day in {EARLIEST.year} or later."
    if last_day < term.first_day:
        found["last_day"] = f"The term ends before it begins, on {term.first_day}."
    # Days that were accepted once are not asked about again.
    is_earliest = not Commitment.objects.filter(cluster=term.cluster, first_day__lte=term.first_day).exists()
    if is_earliest and (unknown := clusters.last_unknown_day(term.cluster, term.first_day)):
        found["first_day"] = (
            f"What jobs used of {term.cluster} up to {unknown} is unknown, as retention has removed them. "
            "Begin after that day, and post an adjustment for the time before."
        )
    for other in others:
        if other.first_day <= last_day and term.first_day <= (other.last_day or date.max):
            found["first_day"] = f"This overlaps the term from {other.first_day}. End one before the other."
    return found


def describe(term: Commitment) -> str:
    until = f" to {term.last_day}" if term.last_day else ""
    price = dollars(term.usd_per_month)
    return f"{price} a month from {term.first_day}{until}, unused to {term.unused_to or PRO_RATA}"


def restate(cluster: str) -> str:
    """Post what a change of its terms means. Returns a warning if that corrects closed months."""
    closed = Statement.objects.filter(month__in=commitments.post(cluster)).count()
    if not closed:
        return ""
    return (
        f"This restates {closed} closed month{pluralize(closed)} of {cluster}, as corrections in this month. "
        "For a new price, keep the old term with its last day, and add another."
    )
