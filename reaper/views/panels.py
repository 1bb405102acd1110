"""The reaper's parts of the job page and of the spend pages."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_safe

from costs.reports.dimensions import UNATTRIBUTED
from costs.reports.forms import read_selection
from costs.reports.links import shows_refusals
from costs.reports.selection import Selection
from gpuplatform.accounts.middleware import PageRequest
from gpuplatform.web.charts import figure_json
from jobs.access import may_stop, visible_job
from jobs.models import Job, Origin
from reaper import waste
from reaper.models import IdleStop, Watch
from reaper.readings import store
from reaper.sweep.actions import may_put_under_rules
from reaper.team_rules import TeamRules
from reaper.views import charts
from reaper.waste import Usage

TOP = 5


@require_safe
def job_panel(request: PageRequest, job_id: int) -> HttpResponse:
    job = visible_job(request, job_id)
    attempts = list(job.attempts.all())
    if not attempts:
        return HttpResponse()
    start, end = attempts[0].started_at.timestamp(), (attempts[-1].ended_at or timezone.now()).timestamp()
    gpus = store.load_one(job.pk, start, end)
    threshold = TeamRules.saved().of(job.team_id).threshold
    watch = Watch.objects.running().filter(job=job).first()
    stop = IdleStop.objects.filter(job=job).select_related("by").first()
    record = stop or watch
    marks = {"Warned": record.warned_at} if record and record.warned_at else {}
    context = {
        "job": job,
        "figure": figure_json(charts.timeline(attempts, gpus, threshold, marks)),
        "use": waste.use_between(gpus, attempts, start, end, threshold),
        "threshold": threshold,
        "has_readings": bool(gpus),
        "expects_readings": job.origin != Origin.IMPORTED and any(attempt.gpus for attempt in attempts),
        "watch": watch,
        "stop": stop,
        "may_put_under_rules": may_put_under_rules(request.user, job),
        "may_act": may_stop(request.user, job),
    }
    return render(request, "reaper/job_panel.html", context)


@require_safe
@shows_refusals
def waste_panel(request: PageRequest) -> HttpResponse:
    selection = read_selection(request.GET, request.user)
    days = waste.selected(selection)
    context = {
        "selection": selection,
        "total": waste.total(days),
        "groups": {
            by: _waste_rows(selection, by, waste.grouped(days, by, TOP))
            for by in waste.GROUPS
            if not getattr(selection, by)
        },
    }
    return render(request, "reaper/waste_panel.html", context)


def _waste_rows(selection: Selection, by: str, uses: list[tuple[Any, Usage]]) -> list[tuple[str, str, Usage]]:
    """Label, link and use. A team or a user narrows the spend page, whose panel then has their jobs."""
    if by == "job":
        jobs = Job.objects.only("name").in_bulk([pk for pk, _ in uses])
        return [(jobs[pk].name, jobs[pk].get_absolute_url(), use) for pk, use in uses if pk in jobs]
    named = [(name or UNATTRIBUTED, use) for name, use in uses]
    return [(name, f"?{selection.query_string(**{by: name})}", use) for name, use in named]
