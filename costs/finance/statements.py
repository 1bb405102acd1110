"""A month by cost owner, in whole cents. Closing stores it for good."""

from collections.abc import Iterable
from datetime import date
from decimal import Decimal
from itertools import groupby
from typing import NamedTuple

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from costs import clock, ledger, periods
from costs.accrual import ZERO
from costs.charges import commitments
from costs.finance.cents import share_out, share_out_by_group
from costs.models import USAGE, ChargeKind, Statement, StatementLine
from costs.reports import names, totals
from costs.reports.dimensions import UNATTRIBUTED
from costs.reports.selection import Selection
from gpuplatform.accounts.audit import audit
from gpuplatform.accounts.models import CostOwner, Organisation, User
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
    kind: str
    gl_code: str

    @property
    def charge_label(self) -> str:
        return "" if self.kind == USAGE else ChargeKind(self.kind).label

    @property
    def is_correction(self) -> bool:
        return self.usage_month != self.month


_STORED = [name for name in CostOwnerTotal._fields if name != "month"]


def _account(line: CostOwnerTotal) -> tuple[object, ...]:
    """What a cost owner's lines of all kinds share, in the statement's order."""
    is_attributed = line.cost_owner != UNATTRIBUTED
    return line.month, line.is_correction, line.usage_month, is_attributed, line.team, line.cost_owner


def _order(line: CostOwnerTotal) -> tuple[object, ...]:
    return *_account(line), [USAGE, *ChargeKind.values].index(line.kind)


def whole_month(month: date) -> Selection:
    return Selection(month, periods.month_end(month))


def _month(text: str) -> date:
    return date.fromisoformat(f"{text}-01")


def _gl_codes(month: date, last_day: date | None) -> dict[str, str]:
    """As at the month's closing, by the names of a report that ends on `last_day`."""
    if Statement.objects.filter(month=month).exists():
        frozen = names.at_closings(CostOwner).filter(statement__month=month)
        codes = dict(frozen.exclude(gl_code="").values_list("object_id", "gl_code"))
    else:
        codes = dict(CostOwner.objects.exclude(gl_code="").values_list("id", "gl_code"))
    return {name: codes[pk] for pk, name in names.by_id(CostOwner, codes, last_day).items()}


def _computed(selection: Selection, leave_out: set[date]) -> list[CostOwnerTotal]:
    groups = ("month", "team", "cost_owner", "usage_month", "kind")
    spend_by_line = totals.breakdown(selection, *groups, as_booked=True)
    months = {_month(month) for month, *_ in spend_by_line} - leave_out
    gl_codes = {month: _gl_codes(month, selection.end) for month in months}
    exact = [
        CostOwnerTotal(
            month=_month(month),
            team=team,
            cost_owner=cost_owner,
            usage_month=_month(usage_month),
            gpu_hours=spend.gpu_hours,
            unpriced_gpu_hours=spend.unpriced_gpu_hours,
            estimated_usd=spend.estimated_usd,
            usd=spend.usd,
            kind=kind,
            gl_code=gl_codes[_month(month)].get(cost_owner, ""),
        )
        for (month, team, cost_owner, usage_month, kind), spend in spend_by_line.items()
        if _month(month) not in leave_out
    ]
    exact.sort(key=_order)
    cents = share_out_by_group([[line.usd for line in own] for _, own in groupby(exact, _account)])
    estimated_cents = share_out([line.estimated_usd for line in exact])
    return [
        line._replace(usd=usd, estimated_usd=usd if line.estimated_usd == line.usd else estimated_usd)
        for line, usd, estimated_usd in zip(exact, cents, estimated_cents, strict=True)
    ]


def lines(selection: Selection) -> list[CostOwnerTotal]:
    """Closed months that the selection holds whole are read as stored; the rest share out their cents."""
    closed = set()
    if selection.is_everything:
        start, end = selection.start or date.min, selection.end or date.max
        months = Statement.objects.values_list("month", flat=True)
        closed = {month for month in months if start <= month and periods.month_end(month) <= end}
    stored = StatementLine.objects.annotate(month=F("statement__month")).filter(month__in=closed)
    found = [CostOwnerTotal(**row) for row in stored.values(*CostOwnerTotal._fields)]
    return sorted(found + _computed(selection, closed), key=_order)


def total_of(found: Iterable[CostOwnerTotal]) -> Decimal:
    return sum((line.usd for line in found), ZERO)


@transaction.atomic
def close(month: date, by: User | None) -> Statement:
    """Afterwards, whatever changes in this month is posted to the open one."""
    ledger.lock()
    if periods.month_end(month) >= clock.today():
        raise Refusal(
            Problem("month_not_over", f"{month:%B %Y} is not over yet, so it cannot be closed."), 409
        )
    if Statement.objects.filter(month=month).exists():
        raise Refusal(Problem("month_closed", f"{month:%B %Y} is closed already."), 409)
    if not ledger.exclude_bulk_changes(wait=False):
        message = (
            "An import is being booked or undone, and may change this month. Close it when that is done."
        )
        raise Refusal(Problem("import_in_progress", message), 409)
    ledger.post_due()
    ledger.post_unrecorded()
    commitments.post_due()
    final = _computed(whole_month(month), set())
    statement = Statement.objects.create(
        month=month, timezone=Organisation.current().timezone, closed_at=timezone.now(), closed_by=by
    )
    names.remember(statement)
    StatementLine.objects.bulk_create(
        StatementLine(statement=statement, **{name: getattr(line, name) for name in _STORED})
        for line in final
    )
    audit(by, "month.close", f"{month:%Y-%m}", total_usd=total_of(final))
    return statement
