"""The reaper's parts of the job page and of the spend pages."""

from datetime import date, datetime, time
from typing import Any

from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_safe

from costs import periods
from costs.reports.dimensions import UNATTRIBUTED
from costs.reports.forms import read_selection
from costs.reports.links import shows_refusals
from costs.reports.selection import Selection
from gpuplatform.accounts.middleware import PageRequest
from gpuplatform.web.charts import figure_json
from jobs.access import may_stop, visible_job
from jobs.models import Attempt, Job, Origin
from reaper import cheaper_gpu, waste
from reaper.models import DailyUse, IdleStop, Watch
from reaper.readings import curves, store
from reaper.readings.running import gpus_held
from reaper.sweep.actions import may_put_under_rules
from reaper.team_rules import TeamRules
from reaper.views import charts, memory
from reaper.waste import Usage

TOP = 5
# A job with more is drawn from its curves. This is two days of 8 GPUs.
MAX_GPU_HOURS_READ = 400


@require_safe
def job_panel(request: PageRequest, job_id: int) -> HttpResponse:
    job = visible_job(request, job_id)
    attempts = list(job.attempts.select_related("task"))
    if not attempts:
        return HttpResponse()
    threshold = TeamRules.saved().of(job.team_id).threshold
    start = min(attempt.started_at for attempt in attempts)
    end = max(attempt.ended_at or timezone.now() for attempt in attempts)
    first_day, last_day = timezone.localdate(start), timezone.localdate(end)
    day = _chosen_day(request, first_day, last_day)
    if day:
        zone = timezone.get_current_timezone()
        midnight = datetime.combine(day, time.min, zone)
        start, end = max(start, midnight), min(end, midnight + periods.DAY)
    readings, use = _readings_and_use(
        job, attempts, start.timestamp(), end.timestamp(), threshold, whole_life=not day
    )
    memory_peaks, memory_use = memory.peaks_and_use(job, attempts, readings)
    can_advise = not day and not memory.awaits_tally(job, readings, memory_use)
    watch = Watch.objects.running().filter(job=job).first()
    stop = IdleStop.objects.filter(job=job).select_related("by").first()
    record = stop or watch
    marks = {"Warned": record.warned_at} if record and record.warned_at else {}
    context = {
        "job": job,
        "figure": figure_json(charts.timeline(attempts, readings, memory_peaks, threshold, marks)),
        "use": use,
        "memory": memory_use,
        "cheaper": cheaper_gpu.find(job, attempts, memory_use) if can_advise else None,
        "day": day,
        "days": (first_day, last_day) if day or readings.step else None,
        "threshold": threshold,
        "has_readings": bool(readings.gpus),
        "expects_readings": job.origin not in (Origin.IMPORTED, Origin.UNDONE)
        and any(attempt.gpus for attempt in attempts),
        "watch": watch,
        "stop": stop,
        "may_put_under_rules": may_put_under_rules(request.user, job),
        "may_act": may_stop(request.user, job),
    }
    return render(request, "reaper/job_panel.html", context)


def _chosen_day(request: PageRequest, first: date, last: date) -> date | None:
    """A day outside the job's life stands for the nearest in it."""
    try:
        return min(max(date.fromisoformat(request.GET.get("day", "")), first), last)
    except ValueError:
        return None


def _readings_and_use(
    job: Job, attempts: list[Attempt], start: float, end: float, threshold: float, *, whole_life: bool
) -> tuple[charts.Readings, Usage]:
    most_by_task = {attempt.task_id: gpus_held(attempt) for attempt in sorted(attempts, key=gpus_held)}
    gpu_hours = sum(most_by_task.values()) * (end - start) / store.HOUR
    if whole_life and gpu_hours > MAX_GPU_HOURS_READ:
        summary = charts.Readings(curves.load(job.pk, start, end), start, end, curves.step_for(end - start))
        return summary, waste.total(DailyUse.objects.filter(job=job))
    gpus = store.load_one(job.pk, start, end)
    return charts.Readings(gpus, start, end), waste.use_between(gpus, attempts, start, end, threshold)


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
