"""A month by cost owner, in whole cents. Closing stores it for good."""

from collections.abc import Iterable
from datetime import date
from decimal import Decimal
from typing import NamedTuple

from django.db import transaction
from django.utils import timezone

from costs import clock, ledger, periods
from costs.accrual import ZERO
from costs.finance.cents import share_out
from costs.models import Statement, StatementLine
from costs.reports import totals
from costs.reports.selection import UNATTRIBUTED, Selection
from gpuplatform.accounts.audit import audit
from gpuplatform.accounts.models import Organisation, User
from gpuplatform.core.problems import Problem, Refusal


class CostOwnerTotal(NamedTuple):
    month: date
    team: str
    cost_owner: str
    usage_month: date
    gpu_hours: Decimal
    unpriced_gpu_hours: Decimal
    estimated_usd: Decimal
    usd: Decimal

    @property
    def is_correction(self) -> bool:
        return self.usage_month != self.month


def _order(line: CostOwnerTotal) -> tuple[object, ...]:
    return line.month, line.is_correction, line.usage_month, line.cost_owner != UNATTRIBUTED, line[1:3]


def whole_month(month: date) -> Selection:
    return Selection(month, periods.month_end(month))


def _month(text: str) -> date:
    return date.fromisoformat(f"{text}-01")


def _computed(selection: Selection, leave_out: set[date]) -> list[CostOwnerTotal]:
    spend_by_line = totals.breakdown(selection, "month", "team", "cost_owner", "usage_month")
    exact = [
        CostOwnerTotal(_month(month), team, owner, _month(used), *spend[1:3], spend.estimated_usd, spend.usd)
        for (month, team, owner, used), spend in spend_by_line.items()
        if _month(month) not in leave_out
    ]
    exact.sort(key=_order)
    cents, estimated = (
        share_out([line.usd for line in exact]),
        share_out([line.estimated_usd for line in exact]),
    )
    return [
        line._replace(usd=usd, estimated_usd=usd if line.estimated_usd == line.usd else part)
        for line, usd, part in zip(exact, cents, estimated, strict=True)
    ]


def lines(selection: Selection) -> list[CostOwnerTotal]:
    """Closed months that the selection holds whole are read as stored; the rest share out their cents."""
    closed = {
        month
        for month in Statement.objects.values_list("month", flat=True)
        if selection.is_everything
        and (selection.start or month) <= month
        and periods.month_end(month) <= (selection.end or date.max)
    }
    stored = StatementLine.objects.filter(statement__month__in=closed).values_list(
        "statement__month", *CostOwnerTotal._fields[1:]
    )
    return sorted([*map(CostOwnerTotal._make, stored), *_computed(selection, closed)], key=_order)


def total_of(found: Iterable[CostOwnerTotal]) -> Decimal:
    return sum((line.usd for line in found), ZERO)


@transaction.atomic
def close(month: date, by: User | None) -> Statement:
    """From now on, whatever changes in this month is posted to the open one."""
    ledger.lock()
    if periods.month_end(month) >= clock.today():
        raise Refusal(
            Problem("month_not_over", f"{month:%B %Y} is not over yet, so it cannot be closed."), 409
        )
    if Statement.objects.filter(month=month).exists():
        raise Refusal(Problem("month_closed", f"{month:%B %Y} is closed already."), 409)
    ledger.post_due()
    ledger.post_unrecorded()
    final = _computed(whole_month(month), set())
    statement = Statement.objects.create(
        month=month, timezone=Organisation.current().timezone, closed_at=timezone.now(), closed_by=by
    )
    StatementLine.objects.bulk_create(
        StatementLine(statement=statement, **dict(zip(CostOwnerTotal._fields[1:], line[1:], strict=True)))
        for line in final
    )
    audit(by, "month.close", f"{month:%Y-%m}", total_usd=total_of(final))
    return statement
