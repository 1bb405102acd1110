"""A sweep's page and its buttons."""

from datetime import timedelta

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize
from django.utils import timezone
from django.views.decorators.http import require_POST, require_safe

from gpuplatform.accounts.middleware import PageRequest
from gpuplatform.core.problems import Refusal
from jobs import access
from jobs.admission.approval import APPROVAL
from jobs.spec.redaction import redact
from jobs.states import State
from jobs.status_text import describe
from jobs.sweeps import actions
from jobs.sweeps.seen import seen_by, visible_sweep

LAST_COSTS_WITHIN = timedelta(minutes=1)  # of the last job's end
_EXPLAINED = (State.QUEUED, State.FAILED, State.CANCELLED)


class StopAllForm(forms.Form):
    reason = forms.CharField(max_length=500, required=False)


@require_safe
def detail(request: PageRequest, sweep_id: int) -> HttpResponse:
    user = request.user
    seen = seen_by(user, visible_sweep(user, sweep_id))
    summary, jobs = seen.summary, [row.job for row in seen.rows]
    state = request.GET.get("state") if request.GET.get("state") in State.values else None
    rows = [row for row in seen.rows if not state or (row.job.state == state and not row.job.was_run_again)]
    running = next((job for job in jobs if job.is_live and not job.stop_requested_at), None)
    waiting = next((job for job in jobs if job.held_by == APPROVAL), None)
    ended_at = summary.last_ended_at
    context = {
        "sweep": seen.sweep,
        "summary": summary,
        "variables": seen.variables,
        "rows": [(row, describe(row.job) if row.job.state in _EXPLAINED else "") for row in rows],
        "state": state,
        "first": jobs[0],
        "waiting": waiting,
        "may_approve": waiting and access.may_approve(user, waiting),
        "may_stop": running and access.may_stop(user, running),
        "is_own": access.may_run_again(user, jobs[0]),
        "refreshes": summary.is_live or (ended_at and timezone.now() - ended_at < LAST_COSTS_WITHIN),
    }
    if request.htmx:
        return render(request, "sweeps/detail.html#live", context)
    if seen.may_read_spec:
        context["spec"] = redact(seen.sweep.spec_text, for_submitter=seen.sweep.user_id == user.pk)
    return render(request, "sweeps/detail.html", context)


@require_POST
def stop(request: PageRequest, sweep_id: int) -> HttpResponse:
    sweep, form = visible_sweep(request.user, sweep_id), StopAllForm(request.POST)
    if form.is_valid():
        actions.stop_all(sweep, request.user, form.cleaned_data["reason"])
    else:
        messages.error(request, f"Nothing was stopped. Change the reason: {form.errors['reason'][0]}")
    return redirect(sweep)


@require_POST
def run_failed(request: PageRequest, sweep_id: int) -> HttpResponse:
    sweep = visible_sweep(request.user, sweep_id)
    try:
        count = len(actions.run_failed_again(sweep, request.user))
        messages.success(request, f"Submitted {count} job{pluralize(count)} again.")
    except Refusal as refusal:
        messages.error(request, f"Not submitted. {refusal}")
    return redirect(sweep)
