"""The budgets beside a spend page. They show the present period, whatever the page's dates."""

from decimal import Decimal
from typing import Any

from django.db.models import Q

from costs.accrual import ZERO
from costs.budgets import usage
from costs.budgets.access import settable_teams
from costs.budgets.models import Budget
from costs.budgets.rules import BudgetStatus
from costs.reports import totals
from costs.reports.selection import Selection
from gpuplatform.accounts.models import User

MAX_IN_OVERVIEW = 3


def fullest_first(statuses: list[BudgetStatus]) -> list[BudgetStatus]:
    return sorted(statuses, key=lambda status: -status.percent)


def selection_of(status: BudgetStatus) -> Selection:
    budget = status.budget
    return Selection(
        status.start,
        status.end,
        team=str(budget.team or ""),
        cost_owner=str(budget.cost_owner or ""),
        user=str(budget.user or ""),
    )


def uncounted_corrections(status: BudgetStatus) -> Decimal:
    """What its jobs cost beyond the budget: booked in this period, for the use of an earlier one."""
    if status.budget.user:
        return ZERO
    booked = totals.total(selection_of(status))
    return booked.jobs_usd - status.spent_usd


def budget_panel(selection: Selection, viewer: User) -> dict[str, Any] | None:
    """For budgets/panel.html. Call it in the page's snapshot, so that the two agree while jobs run."""
    is_overview = not (selection.team or selection.user or selection.cost_owner)
    owned = Q(team__name=selection.team) | Q(user__username=selection.user)
    if selection.cost_owner:
        owned |= Q(cost_owner__name=selection.cost_owner)
    else:
        owned |= Q(cost_owner__team__name=selection.team)
    budgets = Budget.objects.visible_to(viewer).filter(Q(user=None) if is_overview else owned)
    statuses = fullest_first(usage.statuses(budgets.with_owners()))
    if not statuses:
        may_add = selection.team and settable_teams(viewer).filter(name=selection.team).exists()
        return {"team": selection.team} if may_add else None
    if is_overview:
        shown = [(status, ZERO) for status in statuses[:MAX_IN_OVERVIEW]]
    else:
        shown = [(status, uncounted_corrections(status)) for status in statuses]
    return {"shown": shown, "count": len(statuses), "is_overview": is_overview}
