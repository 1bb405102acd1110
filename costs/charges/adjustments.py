"""Finance's own credits and charges."""

from datetime import date
from decimal import Decimal
from uuid import uuid4

from django.db import transaction

from costs import clock, ledger
from costs.charges.posting import Source, post
from costs.models import Charge, ChargeKind
from gpuplatform.accounts.audit import audit
from gpuplatform.accounts.models import CostOwner, User
from gpuplatform.core.problems import Problem, Refusal

EARLIEST = date(2000, 1, 1)
LARGEST_USD = Decimal(10**9)
MAX_KEY_LENGTH = 150
MAX_REASON_LENGTH = 500


def _check(month: date, usd: Decimal, key: str) -> None:
    problems = []
    if not EARLIEST <= month <= clock.today():
        problems.append(Problem("out_of_range", f"Give a month from {EARLIEST.year} to this one.", "month"))
    if not 0 < abs(usd) <= LARGEST_USD:
        message = f"Give an amount above 0 for a charge, or below 0 for a credit, of at most {LARGEST_USD:,}."
        problems.append(Problem("out_of_range", message, "usd"))
    if len(key) > MAX_KEY_LENGTH or not key.isprintable():
        message = f"An idempotency key is printable text of at most {MAX_KEY_LENGTH} characters."
        problems.append(Problem("invalid", message, "Idempotency-Key"))
    if problems:
        raise Refusal(problems)


@transaction.atomic
def adjust(
    by: User, cost_owner: CostOwner | None, month: date, usd: Decimal, reason: str, key: str = ""
) -> Charge:
    """A repeat with the same `key` returns the first. Only another adjustment takes one back."""
    _check(month, usd, key)
    ledger.lock()
    source = Source(ChargeKind.ADJUSTMENT, reference=f"{by.pk}:{key or uuid4()}")
    first: Charge | None = Charge.objects.filter(**source._asdict()).first()
    if first:
        if (first.cost_owner, first.usage_day, first.usd, first.reason) != (cost_owner, month, usd, reason):
            message = "Another adjustment was posted with this form or idempotency key. Use a new one."
            raise Refusal(Problem("idempotency_key_reused", message), 409)
        return first
    post(source, month, {cost_owner.pk if cost_owner else None: usd}, reason, by)
    audit(
        by, "cost.adjust", str(cost_owner or "unattributed"), month=f"{month:%Y-%m}", usd=usd, reason=reason
    )
    return source.charges(month).get()
