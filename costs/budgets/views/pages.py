"""The pages that list, set and delete budgets."""

from collections import defaultdict
from collections.abc import Callable
from decimal import Decimal

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from costs.budgets import changes, usage
from costs.budgets.access import WHO_MAY, sets_any
from costs.budgets.models import Budget
from costs.budgets.rules import BudgetStatus
from costs.budgets.views.forms import BudgetForm
from costs.budgets.views.panel import fullest_first, selection_of, uncounted_corrections
from costs.reports import totals
from costs.reports.links import records_url
from gpuplatform.accounts.access import require
from gpuplatform.accounts.middleware import PageRequest
from gpuplatform.accounts.models import User
from gpuplatform.core.problems import Refusal
from gpuplatform.web.forms import editing
from jobs.models import Job

ALERTS_SHOWN = 20
RESERVES_SHOWN = 10


def _visible_budget(request: PageRequest, budget_id: int) -> Budget:
    return get_object_or_404(Budget.objects.visible_to(request.user).with_owners(), pk=budget_id)


def _saved(request: PageRequest, form: BudgetForm, save: Callable[[], Budget]) -> Budget | None:
    if not form.is_valid() or form.would_stop_jobs:
        return None
    try:
        budget = save()
    except Refusal as refusal:
        for problem in refusal.problems:
            form.add_error(problem.field, problem.message)
        return None
    messages.success(request, f"Saved the {budget}.")
    return budget


def _largest_reserves(status: BudgetStatus, viewer: User) -> list[tuple[Job | None, Decimal]]:
    """All launches that are not discovered yet share one row, which has no job."""
    by_job: dict[int | None, Decimal] = defaultdict(Decimal)
    for reserve in status.reserves:
        by_job[reserve.job_id] += reserve.usd
    largest = sorted(by_job.items(), key=lambda pair: (-pair[1], pair[0] or 0))[:RESERVES_SHOWN]
    jobs = Job.objects.visible_to(viewer).defer("spec_text").in_bulk([pk for pk, _ in largest if pk])
    return [(jobs.get(pk), usd) for pk, usd in largest if pk is None or pk in jobs]


@require_safe
def listing(request: PageRequest) -> HttpResponse:
    statuses = usage.statuses(Budget.objects.visible_to(request.user).with_owners())
    context = {"statuses": fullest_first(statuses), "may_add": sets_any(request.user)}
    return render(request, "budgets/list.html", context)


@require_http_methods(["GET", "HEAD", "POST"])
def new(request: PageRequest) -> HttpResponse:
    require(sets_any(request.user), WHO_MAY)
    form = BudgetForm(request.user, Budget(), request.POST or None, request.GET.get("for", ""))
    if budget := _saved(request, form, lambda: changes.create(request.user, **form.values())):
        return redirect(budget)
    return render(request, "budgets/new.html", {"form": form})


@require_http_methods(["GET", "HEAD", "POST"])
def detail(request: PageRequest, budget_id: int) -> HttpResponse:
    budget = _visible_budget(request, budget_id)
    may_change = budget.may_be_set_by(request.user)
    require(may_change or request.method != "POST", WHO_MAY)
    with editing(request, budget):
        form = BudgetForm(request.user, budget, request.POST or None)
        if _saved(request, form, lambda: changes.change(budget, request.user, **form.values())):
            return redirect(budget)

    with totals.one_snapshot():
        [status] = usage.statuses([budget])
        top, corrections = usage.top_jobs(status), uncounted_corrections(status)
    seen = Job.objects.visible_to(request.user).filter(pk__in=[each.job.pk for each in top]).only("pk")
    context = {
        "budget": budget,
        "status": status,
        "corrections": corrections,
        "form": form if may_change else None,
        "top": [each for each in top if each.job in seen],
        "reserves": _largest_reserves(status, request.user),
        "records_url": records_url(selection_of(status)),
        "alerts": budget.alerts.order_by("-id")[:ALERTS_SHOWN],
    }
    return render(request, "budgets/detail.html", context)


@require_POST
def delete(request: PageRequest, budget_id: int) -> HttpResponse:
    budget = _visible_budget(request, budget_id)
    changes.delete(budget, request.user)
    messages.success(request, f"Deleted the {budget}.")
    return redirect("budgets:list")
