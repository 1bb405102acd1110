"""Bring the ledger up to date with a source of charges. Posting twice adds nothing."""

from collections.abc import Mapping
from datetime import date
from decimal import Decimal
from typing import NamedTuple

from django.db import transaction
from django.db.models import QuerySet, Sum

from costs import ledger
from costs.accrual import ZERO
from costs.ledger.posting import current_calendar
from costs.models import Charge, ChargeKind
from costs.periods import booking_day, day_of, month_of
from gpuplatform.accounts.models import CostOwner, User
from gpuplatform.core.money import to_micro

UsdByOwner = Mapping[int | None, Decimal]  # by a cost owner's id. None is unattributed.


class Source(NamedTuple):
    """What charges come from. Those of one source and month add up to what was last wanted."""

    kind: ChargeKind
    provider: str = ""  # spelt as in an attempt, so that the filter `provider` finds both
    cluster: str = ""
    reference: str = ""

    def charges(self, month: date) -> QuerySet[Charge]:
        return Charge.objects.filter(**self._asdict(), usage_day=month_of(month))


def posted(source: Source, month: date) -> dict[int | None, Decimal]:
    """What each cost owner has been charged for the month, with later corrections."""
    sums = source.charges(month).values_list("cost_owner").annotate(Sum("usd")).order_by("cost_owner")
    return {owner_id: usd for owner_id, usd in sums if usd}


@transaction.atomic
def post(
    source: Source, month: date, wanted: UsdByOwner, reason: str = "", author: User | None = None
) -> dict[int | None, Decimal]:
    """Post `wanted` minus what is posted for this source and month, and return those differences.

    `wanted` is the whole of it: a cost owner that it leaves out gets back what it was charged. A difference
    counts in `month`, or today as a correction if that is closed.

    Where `wanted` depends on the ledger, take `ledger.lock()` in your own transaction before you read it.
    """
    ledger.lock()
    before = posted(source, month)
    differences = {
        owner_id: usd
        for owner_id in dict.fromkeys([*wanted, *before])
        if (usd := to_micro(wanted.get(owner_id, ZERO)) - before.get(owner_id, ZERO))
    }
    if not differences:
        return {}

    calendar = current_calendar()
    day = booking_day(month_of(month), day_of(calendar.now, calendar.zone), calendar.closed_months)
    # A cost owner can move to another team. A change still goes to the team that was charged.
    teams: dict[int | None, int | None] = dict(CostOwner.objects.values_list("id", "team"))
    teams.update(source.charges(month).values_list("cost_owner", "team"))
    # Unused commitment moves with every running job, so its row of the day is rewritten.
    is_rewritten = source.kind == ChargeKind.UNUSED_COMMITMENT
    of_the_day = source.charges(month).filter(day=day) if is_rewritten else []
    existing = {charge.cost_owner_id: charge for charge in of_the_day}
    for owner_id, usd in differences.items():
        charge = existing.get(owner_id) or Charge(
            **source._asdict(),
            usage_day=month_of(month),
            day=day,
            team_id=teams.get(owner_id),
            cost_owner_id=owner_id,
            usd=ZERO,
        )
        charge.usd += usd
        charge.reason, charge.author, charge.posted_at = reason, author, calendar.now
        if charge.usd:
            charge.save()
        else:
            charge.delete()
    return differences
