"""Each alert fires once for a budget and period, in the transaction that queues its messages."""

from collections import defaultdict
from collections.abc import Sequence

from costs.budgets import messages, usage
from costs.budgets.models import Alert
from costs.budgets.rules import Mark, Standing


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
    return amount_changed or any(mark not in earlier for mark in standing.marks_reached())


def fire(standing: Standing) -> None:
    """With the budget locked."""
    budget = standing.budget
    earlier = fired([standing])[budget.pk]
    for mark, alert in earlier.items():
        # Only a higher amount arms an alert again. Spend that dips and returns is not news.
        if alert.holds_for_usd is not None and alert.holds_for_usd != budget.usd:
            outgrown = budget.usd > alert.holds_for_usd and not standing.has_reached(mark)
            alert.holds_for_usd = None if outgrown else budget.usd
            alert.save(update_fields=["holds_for_usd"])
    new = [mark for mark in standing.marks_reached() if mark not in earlier]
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
        messages.tell_alert(standing, alert, top)
