"""Each alert fires once for a budget and period, in the transaction that queues its messages."""

from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal

from costs.budgets import usage
from costs.budgets.enforcement import messages
from costs.budgets.models import Alert
from costs.budgets.rules import BLOCKING, FULL, BudgetStatus, Trigger


def fired(statuses: Sequence[BudgetStatus]) -> dict[int, dict[Trigger, Alert]]:
    """By budget, the alerts of its present period that still hold."""
    present = {each.budget.pk: (each.budget.period, each.start) for each in statuses}
    starts = {each.start for each in statuses}
    found: dict[int, dict[Trigger, Alert]] = defaultdict(dict)
    holding = Alert.objects.exclude(holds_for_usd=None)
    for alert in holding.filter(budget__in=present, period_start__in=starts):
        if present[alert.budget_id] == (alert.period, alert.period_start):
            found[alert.budget_id][Trigger(alert.cause, alert.percent)] = alert
    return found


def any_due(status: BudgetStatus, earlier: dict[Trigger, Alert]) -> bool:
    amount_changed = any(alert.holds_for_usd != status.budget.usd for alert in earlier.values())
    block_lifted = BLOCKING in earlier and not status.budget.is_enforced
    return (
        amount_changed or block_lifted or any(trigger not in earlier for trigger in status.triggers_reached())
    )


def _is_rearmed(trigger: Trigger, held_for_usd: Decimal, status: BudgetStatus) -> bool:
    """Only by a change to the budget. Spend that dips and returns is not news."""
    budget = status.budget
    if trigger == BLOCKING and (not budget.is_enforced or budget.usd < held_for_usd):
        return True
    return budget.usd > held_for_usd and not status.has_reached(trigger)


def fire(status: BudgetStatus) -> None:
    """With the budget locked."""
    budget = status.budget
    earlier = fired([status])[budget.pk]
    for trigger, alert in earlier.items():
        assert alert.holds_for_usd is not None
        holds_for_usd = None if _is_rearmed(trigger, alert.holds_for_usd, status) else budget.usd
        if holds_for_usd != alert.holds_for_usd:
            alert.holds_for_usd = holds_for_usd
            alert.save(update_fields=["holds_for_usd"])
    holding = {trigger for trigger, alert in earlier.items() if alert.holds_for_usd is not None}
    new = [trigger for trigger in status.triggers_reached() if trigger not in holding]
    top = usage.top_jobs(status) if new else []
    for trigger in new:
        alert = budget.alerts.create(
            period=budget.period,
            period_start=status.start,
            cause=trigger.cause,
            percent=trigger.percent,
            used_usd=status.used_usd,
            budget_usd=budget.usd,
            holds_for_usd=budget.usd,
        )
        if trigger != BLOCKING or FULL not in new:  # The message at 100% says that jobs are refused.
            messages.send_alert(status, alert, top)
