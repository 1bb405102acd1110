"""The job page, its live fragments and its buttons."""

import secrets
from typing import Any, NamedTuple

from django.contrib import messages
from django.http import HttpResponse, StreamingHttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.http import content_disposition_header
from django.utils.text import slugify
from django.views.decorators.http import require_POST, require_safe
from django_htmx.http import trigger_client_event

from gpuplatform.accounts.access import require
from gpuplatform.accounts.middleware import PageRequest
from gpuplatform.core import hooks
from gpuplatform.core.problems import Refusal
from jobs import access, lifecycle, status_text
from jobs.access import visible_job
from jobs.admission import approval
from jobs.logs import store
from jobs.logs.links import with_links
from jobs.logs.sky_command import sky_job_of
from jobs.models import Attempt, Job, Log, Origin, Task
from jobs.spec_templates.sharing import spec_for
from jobs.submit import submit_again
from jobs.sweeps.seen import values_of
from jobs.views.forms import AbandonForm, StopForm

TIMELINE_LENGTH = 50


class TaskRow(NamedTuple):
    task: Task
    attempt: Attempt | None  # its latest
    machines: str


def _task_rows(job: Job) -> list[TaskRow]:
    rows = []
    for task in job.tasks.select_related("cost_owner").prefetch_related("attempts"):
        attempt = max(task.attempts.all(), key=lambda attempt: attempt.number, default=None)
        rows.append(TaskRow(task, attempt, status_text.describe_machines(attempt) if attempt else ""))
    return rows


def _status_context(request: PageRequest, job: Job) -> dict[str, Any]:
    tasks = _task_rows(job)
    return {
        "job": job,
        "sentence": status_text.describe(job),
        "is_stale": status_text.is_stale(job),
        "why_stuck": status_text.WHY_STUCK.get(job.stuck),
        "may_abandon": access.may_abandon(request.user),
        "events": list(job.events.order_by("-id")[:TIMELINE_LENGTH])[::-1],
        "attempt": None if tasks else job.attempts.last(),
        "tasks": tasks,
        "sky": sky_job_of(job),
        "may_read_log": access.may_read_log(request.user, job),
        "labels": sorted(job.labels.items()),
        "point": list(values_of(request.user, job).items()),
        "may_stop": job.is_live and not job.stop_requested_at and access.may_stop(request.user, job),
        "may_approve": job.held_by == approval.APPROVAL and access.may_approve(request.user, job),
        "may_run_again": access.may_run_again(request.user, job),
        "may_copy": job.origin == Origin.SUBMITTED and access.may_read_spec(request.user, job),
        "key": secrets.token_urlsafe(16),
    }


def _log_context(job: Job, excerpt: store.Excerpt, after: int) -> dict[str, Any]:
    """The runs are left out unless one is new, as replacing a link can swallow a click on it."""
    runs = Log.objects.filter(job=job).values_list("tracked_runs", flat=True).first() or []
    return {
        "log": excerpt,
        "log_text": with_links(excerpt.text),
        "log_progress": with_links(excerpt.progress),
        "tracked_runs": runs[::-1] if runs and runs[-1]["found_by"] > after else [],
    }


@require_safe
def detail(request: PageRequest, job_id: int) -> HttpResponse:
    job = visible_job(request, job_id)
    context = _status_context(request, job)
    panels = hooks.panel_routes(panel for app in hooks.installed() for panel in app.job_panels)
    context["panels"] = [reverse(name, args=[job.pk]) for name in panels]
    if (job.backend or job.origin == Origin.SAMPLE) and context["may_read_log"]:
        store.watch(job)
        context |= _log_context(job, store.excerpt(job, after=0), after=0)
    if access.may_read_spec(request.user, job) and job.spec_text:
        context["spec"] = spec_for(request.user, job)
        context["uploads"] = job.uploads.order_by("path").values_list("path", flat=True)
    return render(request, "jobs/detail.html", context)


@require_safe
def status(request: PageRequest, job_id: int) -> HttpResponse:
    job = visible_job(request, job_id)
    response = render(request, "jobs/status.html", _status_context(request, job))
    if request.GET.get("state") != job.state:
        trigger_client_event(response, "job-changed")
    return response


@require_safe
def log(request: PageRequest, job_id: int, after: int) -> HttpResponse:
    job = visible_job(request, job_id)
    require(access.may_read_log(request.user, job), access.LOG_REFUSAL)
    store.watch(job)
    excerpt = store.excerpt(job, after)
    if not (excerpt.text or excerpt.progress or excerpt.complete):
        return HttpResponse(status=204)
    context = {"job": job, "is_update": True, **_log_context(job, excerpt, after)}
    return render(request, "jobs/detail.html#log", context)


@require_safe
def download_log(request: PageRequest, job_id: int) -> StreamingHttpResponse:
    job = visible_job(request, job_id)
    require(access.may_read_log(request.user, job), access.LOG_REFUSAL)
    disposition = content_disposition_header(True, f"{slugify(job.name)}-{job.pk}.log")
    headers = {"Content-Disposition": disposition}
    return StreamingHttpResponse(store.whole(job), content_type=store.CONTENT_TYPE, headers=headers)


@require_POST
def stop(request: PageRequest, job_id: int) -> HttpResponse:
    job = visible_job(request, job_id)
    require(access.may_stop(request.user, job), access.STOP_REFUSAL)
    form = StopForm(request.POST)
    if form.is_valid():
        lifecycle.stop_by_hand(job, request.user, form.cleaned_data["reason"])
    else:
        messages.error(request, f"It was not stopped. Change the reason: {form.errors['reason'][0]}")
    return redirect(job)


def abandon(request: PageRequest, job_id: int) -> HttpResponse:
    job = visible_job(request, job_id)
    require(access.may_abandon(request.user), access.ABANDON_REFUSAL)
    form = AbandonForm(request.POST or None)
    if form.is_valid():
        try:
            lifecycle.abandon(job, request.user, form.cleaned_data["reason"])
            return redirect(job)
        except Refusal as refusal:
            form.add_error(None, str(refusal))
    context = {"job": job, "form": form, "why_stuck": status_text.WHY_STUCK.get(job.stuck)}
    return render(request, "jobs/abandon.html", context)


@require_POST
def run_again(request: PageRequest, job_id: int) -> HttpResponse:
    job = visible_job(request, job_id)
    require(access.may_run_again(request.user, job), "Only its submitter can run a job again.")
    try:
        return redirect(submit_again(job, request.user, request.POST.get("key", "")))
    except Refusal as refusal:
        messages.error(request, f"Not submitted. {refusal}")
        return redirect(job)
