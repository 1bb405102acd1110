"""The budgets beside a spend page. They show the present period, whatever the page's dates."""

from decimal import Decimal
from typing import Any

from django.db.models import Q

from costs.accrual import ZERO
from costs.budgets import usage
from costs.budgets.access import settable_teams
from costs.budgets.models import Budget
from costs.budgets.rules import Standing
from costs.reports import totals
from costs.reports.selection import Selection
from gpuplatform.accounts.models import User

MOST_IN_OVERVIEW = 3


def fullest_first(standings: list[Standing]) -> list[Standing]:
    return sorted(standings, key=lambda standing: -standing.percent)


def uncounted_corrections(standing: Standing) -> Decimal:
    """What a team's spend holds beyond its budget: booked in this period, for the use of an earlier one."""
    if standing.budget.team is None:
        return ZERO
    booked = totals.total(Selection(standing.start, standing.end, team=standing.budget.team.name))
    return booked.usd - standing.spent_usd


def budget_panel(selection: Selection, viewer: User) -> dict[str, Any] | None:
    """For budgets/panel.html. Call it in the page's snapshot, so that the two agree while jobs run."""
    is_overview = not (selection.team or selection.user)
    owned = Q(team__name=selection.team) | Q(user__username=selection.user)
    budgets = Budget.objects.visible_to(viewer).filter(Q(user=None) if is_overview else owned)
    standings = fullest_first(usage.standings(budgets.with_owners()))
    if not standings:
        may_add = selection.team and settable_teams(viewer).filter(name=selection.team).exists()
        return {"team": selection.team} if may_add else None
    if is_overview:
        shown = [(standing, ZERO) for standing in standings[:MOST_IN_OVERVIEW]]
    else:
        shown = [(standing, uncounted_corrections(standing)) for standing in standings]
    return {"shown": shown, "count": len(standings), "is_overview": is_overview}
