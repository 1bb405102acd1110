"""Budgets for the demo's sample teams, one cost owner and the organisation."""

from collections.abc import Iterable
from decimal import Context, Decimal
from itertools import cycle
from typing import Any

from costs.budgets import usage
from costs.budgets.models import Budget, Period
from gpuplatform.accounts.models import Team

# A budget as a share of its forecast: some have room, and some run out.
SHARES = [Decimal(share) for share in ("1.25", "0.9", "1.6", "1.1", "0.75")]


def add_sample_budgets(teams: Iterable[Team]) -> None:
    """Call it once their history is posted. They only alert, and only in the inbox. Repeatable."""
    new = [team for team in teams if not team.budgets.exists()]
    owners: list[dict[str, Any]] = [{"team": team} for team in new]
    if new and not Budget.objects.filter(organisation=True).exists():
        owners.append({"organisation": True, "period": Period.YEAR})
        owners += ({"cost_owner": owner} for owner in new[0].cost_owners.all()[:1])
    budgets = Budget.objects.bulk_create(Budget(**owner, usd=1000, is_sample=True) for owner in owners)
    for status, share in zip(usage.statuses(budgets), cycle(SHARES)):
        status.budget.usd = max(Decimal(100), Context(prec=2).create_decimal(status.forecast_usd * share))
    Budget.objects.bulk_update(budgets, ["usd"])
