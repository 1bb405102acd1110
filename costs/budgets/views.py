from collections.abc import Callable
from urllib.parse import urlencode

from django.contrib import messages
from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from costs.budgets import changes, usage
from costs.budgets.access import WHO_MAY, may_set, sets_any
from costs.budgets.forms import BudgetForm
from costs.budgets.models import Budget
from costs.budgets.rules import Standing
from costs.forms import read_selection
from costs.selection import Selection
from costs.views.filters import records_url, shows_refusals
from gpuplatform.accounts.access import manages_team, require
from gpuplatform.accounts.models import Team
from gpuplatform.problems import Refusal
from gpuplatform.web import PageRequest
from jobs.models import Job

ALERTS_SHOWN = 20


def _own(request: PageRequest, budget_id: int) -> Budget:
    return get_object_or_404(Budget.objects.visible_to(request.user).with_owners(), pk=budget_id)


def _fullest_first(standings: list[Standing]) -> list[Standing]:
    return sorted(standings, key=lambda standing: -standing.percent)


def _saved(request: PageRequest, form: BudgetForm, save: Callable[[], Budget]) -> Budget | None:
    if not form.is_valid():
        return None
    try:
        budget = save()
    except Refusal as refusal:
        for problem in refusal.problems:
            form.add_error(problem.field, problem.message)
        return None
    messages.success(request, f"Saved the {budget}.")
    return budget


@require_safe
def listing(request: PageRequest) -> HttpResponse:
    standings = usage.standings(Budget.objects.visible_to(request.user).with_owners())
    context = {"standings": _fullest_first(standings), "may_add": sets_any(request.user)}
    return render(request, "budgets/list.html", context)


def new(request: PageRequest) -> HttpResponse:
    require(sets_any(request.user), WHO_MAY)
    form = BudgetForm(request.user, Budget(), request.POST or None, request.GET.get("for", ""))
    if budget := _saved(request, form, lambda: changes.create(request.user, **form.values())):
        return redirect(budget)
    return render(request, "budgets/new.html", {"form": form})


def detail(request: PageRequest, budget_id: int) -> HttpResponse:
    budget = _own(request, budget_id)
    may_change = may_set(request.user, budget.team_id, budget.user_id)
    require(may_change or request.method != "POST", WHO_MAY)
    form = BudgetForm(request.user, budget, request.POST or None)
    if _saved(request, form, lambda: changes.change(budget, request.user, **form.values())):
        return redirect(budget)

    [standing] = usage.standings([budget])
    top = usage.top_jobs(standing)
    seen = Job.objects.visible_to(request.user).filter(pk__in=[each.job.pk for each in top]).only("pk")
    owner = Selection(team=budget.team.name) if budget.team else Selection(user=str(budget.user))
    context = {
        "budget": budget,
        "standing": standing,
        "form": form if may_change else None,
        "top": [each for each in top if each.job in seen],
        "records_url": records_url(owner.but(start=standing.start, end=standing.end)),
        "alerts": budget.alerts.order_by("-id")[:ALERTS_SHOWN],
    }
    return render(request, "budgets/detail.html", context)


@require_POST
def delete(request: PageRequest, budget_id: int) -> HttpResponse:
    budget = _own(request, budget_id)
    changes.delete(budget, request.user)
    messages.success(request, f"Deleted the {budget}.")
    return redirect("budgets:list")


@require_safe
@shows_refusals
def panel(request: PageRequest) -> HttpResponse:
    """On the spend page of a team or a user. It shows the present period, whatever the page's dates."""
    selection = read_selection(request.GET, request.user)
    wanted = Q(team__name=selection.team) | Q(user__username=selection.user)
    standings = usage.standings(Budget.objects.visible_to(request.user).filter(wanted).with_owners())
    team = Team.objects.filter(name=selection.team).first()
    may_add = team is not None and manages_team(request.user, team.pk)
    if not standings and not may_add:
        return HttpResponse()
    new_url = f"{reverse('budgets:new')}?{urlencode({'for': f'team:{team}'})}"
    return render(request, "budgets/panel.html", {"standings": _fullest_first(standings), "new_url": new_url})
