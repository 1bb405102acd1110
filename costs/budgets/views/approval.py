"""The budgets on the page where a job is approved."""

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from costs.accrual import ZERO
from costs.budgets import usage
from costs.budgets.models import Budget
from costs.budgets.views.panel import fullest_first
from gpuplatform.accounts.access import require
from gpuplatform.accounts.middleware import PageRequest
from jobs.access import APPROVAL_REFUSAL, may_approve, visible_job


@require_safe
def panel(request: PageRequest, job_id: int) -> HttpResponse:
    job = visible_job(request, job_id)
    require(may_approve(request.user, job), APPROVAL_REFUSAL)
    budgets = Budget.objects.visible_to(request.user).covering(job.user_id, job.team_id, job.cost_owner_id)
    shown = [(status, ZERO) for status in fullest_first(usage.statuses(budgets.with_owners()))]
    context = {"panel": {"shown": shown, "count": len(shown), "team": str(job.team or "")}}
    return render(request, "budgets/panel.html", context)
