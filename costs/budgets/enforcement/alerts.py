"""Each alert fires once for a budget and period, in the transaction that queues its messages."""

from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal

from costs.budgets import usage
from costs.budgets.enforcement import messages
from costs.budgets.models import Alert
from costs.budgets.rules import BLOCKING, FULL, Mark, Standing


def fired(standings: Sequence[Standing]) -> dict[int, dict[Mark, Alert]]:
    """By budget, the alerts of its present period that still hold."""
    present = {each.budget.pk: (each.budget.period, each.start) for each in standings}
    starts = {each.start for each in standings}
    found: dict[int, dict[Mark, Alert]] = defaultdict(dict)
    for alert in Alert.objects.filter(budget__in=present, period_start__in=starts).exclude(
        holds_for_usd=None
    ):
        if present[alert.budget_id] == (alert.period, alert.period_start):
            found[alert.budget_id][Mark(alert.cause, alert.percent)] = alert
    return found


def any_due(standing: Standing, earlier: dict[Mark, Alert]) -> bool:
    amount_changed = any(alert.holds_for_usd != standing.budget.usd for alert in earlier.values())
    block_lifted = BLOCKING in earlier and not standing.budget.is_enforced
    return amount_changed or block_lifted or any(mark not in earlier for mark in standing.marks_reached())


def _is_armed_again(mark: Mark, held_for_usd: Decimal, standing: Standing) -> bool:
    """Only by a change to the budget. Spend that dips and returns is not news."""
    budget = standing.budget
    if mark == BLOCKING and (not budget.is_enforced or budget.usd < held_for_usd):
        return True
    return budget.usd > held_for_usd and not standing.has_reached(mark)


def fire(standing: Standing) -> None:
    """With the budget locked."""
    budget = standing.budget
    earlier = fired([standing])[budget.pk]
    for mark, alert in earlier.items():
        assert alert.holds_for_usd is not None
        holds_for_usd = None if _is_armed_again(mark, alert.holds_for_usd, standing) else budget.usd
        if holds_for_usd != alert.holds_for_usd:
            alert.holds_for_usd = holds_for_usd
            alert.save(update_fields=["holds_for_usd"])
    holding = {mark for mark, alert in earlier.items() if alert.holds_for_usd is not None}
    new = [mark for mark in standing.marks_reached() if mark not in holding]
    top = usage.top_jobs(standing) if new else []
    for mark in new:
        alert = budget.alerts.create(
            period=budget.period,
            period_start=standing.start,
            cause=mark.cause,
            percent=mark.percent,
            used_usd=standing.used_usd,
            budget_usd=budget.usd,
            holds_for_usd=budget.usd,
        )
        if mark != BLOCKING or FULL not in new:  # whose message says that jobs are refused
            messages.tell_alert(standing, alert, top)
