"""The panel of a job's page: how much of its limits it has used, and the form that raises them."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST, require_safe

from gpuplatform.accounts.middleware import PageRequest
from gpuplatform.core.problems import Refusal
from jobs.access import may_stop, visible_job
from jobs.limits import raising
from jobs.limits.in_force import in_force
from jobs.limits.usage import meters_of, usage_of
from jobs.spec.limits import PARSERS, as_shown, as_written

LABELS = {"max_duration": "Time on machines", "max_cost": "Cost"}


@require_safe
def panel(request: PageRequest, job_id: int) -> HttpResponse:
    job = visible_job(request, job_id)
    if not (job.max_duration or job.max_cost) or job.is_replica:
        return HttpResponse()
    usage = usage_of(job, job.attempts.all(), timezone.now())
    rules = in_force(job.home_team_id, job.user_id)
    rows = []
    for meter in meters_of(job, usage):
        ceiling = getattr(rules, meter.key)
        rows.append(
            {
                "meter": meter,
                "label": LABELS[meter.key],
                "percent": min(100, int(meter.share * 100)),
                "limit": as_shown(meter.limit),
                "written": as_written(meter.limit),
                "ceiling": ceiling and as_shown(ceiling),
                "has_room": not ceiling or meter.limit < ceiling,
            }
        )
    may_raise = job.state in raising.RAISABLE and may_stop(request.user, job)
    context = {
        "job": job,
        "usage": usage,
        "rows": rows,
        "may_raise": may_raise,
        "ask_approver": raising.APPROVED if may_raise and raising.needs_approver(request.user, job) else "",
        "has_room": any(row["has_room"] for row in rows),
    }
    return render(request, "limits/panel.html", context)


@require_POST
def raise_limits(request: PageRequest, job_id: int) -> HttpResponse:
    job = visible_job(request, job_id)
    texts = {key: request.POST[key].strip() for key in PARSERS if key in request.POST}
    try:
        wanted = {key: PARSERS[key](text) if text else None for key, text in texts.items()}
    except ValueError as error:
        messages.error(request, f"No limit was raised. {error}")
        return redirect(job)
    try:
        raising.raise_limits(job.pk, request.user, wanted)
    except Refusal as refusal:
        messages.error(request, f"No limit was raised. {refusal}")
    return redirect(job)
