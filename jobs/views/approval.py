"""The page on which a lead approves or declines a job."""

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse

from gpuplatform.accounts.access import require
from gpuplatform.accounts.middleware import PageRequest
from gpuplatform.core import hooks
from gpuplatform.core.problems import Refusal
from jobs.access import APPROVAL_REFUSAL, may_approve, visible_job
from jobs.admission import approval, caps
from jobs.admission.amounts import Amount, most_in_all
from jobs.admission.holdings import holdings
from jobs.admission.models import Approval
from jobs.models import Job
from jobs.views.forms import ApprovalForm


def decide(request: PageRequest, job_id: int) -> HttpResponse:
    job = visible_job(request, job_id)
    require(may_approve(request.user, job), APPROVAL_REFUSAL)
    form, problem = ApprovalForm(request.POST or None), ""
    if form.is_valid():
        reason = form.cleaned_data["reason"]
        try:
            if form.cleaned_data["decision"] == "approve":
                approval.approve(job, request.user, reason, form.cleaned_data["price"])
            else:
                approval.decline(job, request.user, reason)
            return redirect(job.sweep or job)
        except Refusal as refusal:
            problem = str(refusal)
    elif form.has_error("price") or form.has_error("decision"):
        problem = "The form was incomplete. Choose Approve or Decline again."
    context = {"job": job, "form": form, "problem": problem}
    requests = approval.decided_with(job).select_related("approved_by", "job").defer("job__spec_text")
    if asked := list(requests.order_by("pk")):
        panels = hooks.panel_routes(panel for app in hooks.installed() for panel in app.approval_panels)
        context |= {"panels": [reverse(name, args=[job.pk]) for name in panels], **_facts(job, asked)}
    return render(request, "jobs/approval.html", context)


def _facts(job: Job, asked: list[Approval]) -> dict[str, object]:
    price = approval.total_asked(asked)
    bounds = [most_in_all(one.asked_usd_per_hour, one.job.max_duration, one.job.max_cost) for one in asked]
    quotes = [one.job.quoted_usd_per_hour for one in asked]
    return {
        "asked": asked[0],
        "count": len(asked),
        "price": price,
        "planned": None if None in quotes else sum(filter(None, quotes)),
        "per_day": price * 24,
        "at_most": None if None in bounds else sum(filter(None, bounds)),
        "caps": _caps_in_use(job),
    }


def _caps_in_use(job: Job) -> list[tuple[str, str]]:
    held, rows = holdings({job.user_id}, {job.team_id}), []
    for cap in caps.caps_for(job.user_id, job.team_id):
        if cap.holder == "user":
            under = [each.amount for each in held if each.user_id == job.user_id]
        else:
            under = [each.amount for each in held if each.team_id == job.team_id]
        in_use = cap.show(cap.measure(sum(under, Amount())))
        rows.append((f"{cap.holder.capitalize()}'s cap", f"{cap.show(cap.limit)}, with {in_use} in use"))
    return rows
