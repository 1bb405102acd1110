"""Bring each cost owner's month at a provider to its tagged bill."""

from collections.abc import Callable
from datetime import date
from decimal import Decimal
from typing import NamedTuple

from django.db import transaction

from costs import ledger
from costs.accrual import ZERO
from costs.charges import commitments, posting
from costs.invoices import loading
from costs.invoices.reconciling import booked_without_bill, reconcile, source_of
from gpuplatform.accounts.audit import audit
from gpuplatform.accounts.models import CostOwner, User


class Change(NamedTuple):
    provider: str
    cost_owner: str
    usd: Decimal
    reason: str = ""  # why it was held


class Booking(NamedTuple):
    booked: list[Change]
    held: list[Change]

    @property
    def booked_usd(self) -> Decimal:
        return sum((change.usd for change in self.booked), ZERO)


@transaction.atomic
def book(
    month: date, by: User | None, is_confirmed: Callable[[str, int], bool] = lambda *_: False
) -> Booking:
    """A held difference stays as it is, unless `is_confirmed` for its provider and its cost owner's id."""
    loading.lock()
    ledger.lock()
    ledger.post_due()
    commitments.post_due()
    wanted: dict[str, dict[int | None, Decimal]] = {name: {} for name in booked_without_bill(month)}
    booking, confirmed = Booking([], []), []
    for each in reconcile(month):
        wanted[each.provider] = {}
        for row in each.rows:
            if not row.owner:
                continue
            stays = bool(row.held) and not is_confirmed(each.provider, row.owner.pk)
            wanted[each.provider][row.owner.pk] = row.booked_usd if stays else row.difference_usd
            if stays:
                booking.held.append(Change(each.provider, row.name, row.to_book_usd, row.held))
            elif row.held:
                confirmed.append(f"{row.name} at {each.provider}")

    names: dict[int | None, str] = dict(CostOwner.objects.values_list("pk", "name"))
    for provider, usd_by_owner in wanted.items():
        reason = f"The difference between our figure and the bill of {provider} for {month:%B %Y}."
        posted = posting.post(source_of(provider), month, usd_by_owner, reason, by)
        booking.booked.extend(Change(provider, names[pk], usd) for pk, usd in posted.items())
    if booking.booked:
        detail = {"charges": len(booking.booked), "though_held": ", ".join(confirmed)}
        audit(by, "invoice.book", f"{month:%Y-%m}", total_usd=booking.booked_usd, **detail)
    return booking
