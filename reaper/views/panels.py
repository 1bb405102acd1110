"""The reaper's parts of the job page and of the spend pages."""

from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_safe

from costs.charts import figure_json
from costs.forms import read_selection
from costs.selection import UNATTRIBUTED, Selection
from costs.views.filters import shows_refusals
from gpuplatform.web import PageRequest
from jobs.access import may_stop
from jobs.models import Job, Origin
from jobs.views.job import visible_job
from reaper import charts, store, waste
from reaper.models import IdleStop, Watch
from reaper.rules import Rules

TOP = 5


@require_safe
def job_panel(request: PageRequest, job_id: int) -> HttpResponse:
    job = visible_job(request, job_id)
    attempts = list(job.attempts.all())
    if not attempts:
        return HttpResponse()
    start, end = attempts[0].started_at.timestamp(), (attempts[-1].ended_at or timezone.now()).timestamp()
    gpus = store.load_one(job.pk, start, end)
    threshold = Rules.saved().of(job.team_id).threshold
    watch = Watch.objects.running().filter(job=job).first()
    stop = IdleStop.objects.filter(job=job).select_related("by").first()
    standing = stop or watch
    marks = {"Warned": standing.warned_at} if standing and standing.warned_at else {}
    context = {
        "job": job,
        "figure": figure_json(charts.timeline(attempts, gpus, threshold, marks)),
        "use": waste.use_between(gpus, attempts, start, end, threshold),
        "threshold": threshold,
        "has_readings": bool(gpus),
        "expects_readings": job.origin != Origin.IMPORTED and any(attempt.gpus for attempt in attempts),
        "watch": watch,
        "stop": stop,
        "may_act": may_stop(request.user, job),
    }
    return render(request, "reaper/job_panel.html", context)


@require_safe
@shows_refusals
def waste_panel(request: PageRequest) -> HttpResponse:
    selection = read_selection(request.GET, request.user)
    days = waste.selected(selection)
    groups = {by: waste.grouped(days, by, TOP) for by in waste.GROUPS if not getattr(selection, by)}
    names = dict(Job.objects.filter(pk__in=[pk for pk, _ in groups.get("job", [])]).values_list("pk", "name"))
    context = {
        "selection": selection,
        "total": waste.total(days),
        "groups": {
            by: [
                (key, names[key] if by == "job" else key or UNATTRIBUTED, use, _filter(selection, by, key))
                for key, use in rows
            ]
            for by, rows in groups.items()
        },
    }
    return render(request, "reaper/waste_panel.html", context)


def _filter(selection: Selection, by: str, key: object) -> str:
    return selection.but(**{by: key or UNATTRIBUTED}).query_string()
