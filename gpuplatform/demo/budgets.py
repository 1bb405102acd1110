"""Budgets for the demo's sample teams."""

from collections.abc import Iterable
from decimal import Context, Decimal
from itertools import cycle

from costs.budgets import usage
from costs.budgets.models import Budget
from gpuplatform.accounts.models import Team

# A budget as a share of the month's forecast: some have room, and some run out.
SHARES = [Decimal(share) for share in ("1.25", "0.9", "1.6", "1.1", "0.75")]


def add_sample_budgets(teams: Iterable[Team]) -> None:
    """Call it once their history is posted. They only alert, and only in the inbox. Repeatable."""
    new = [team for team in teams if not team.budgets.exists()]
    budgets = Budget.objects.bulk_create(Budget(team=team, usd=1000, is_sample=True) for team in new)
    for status, share in zip(usage.statuses(budgets), cycle(SHARES)):
        status.budget.usd = max(Decimal(100), Context(prec=2).create_decimal(status.forecast_usd * share))
    Budget.objects.bulk_update(budgets, ["usd"])
