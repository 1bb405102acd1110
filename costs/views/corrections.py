"""The pages on which finance settles a bucket or corrects one job."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django import forms
from django.contrib import messages
from django.db import transaction
from django.http import Http404, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_http_methods

from costs import ledger
from costs.finance import corrections, unsettled
from costs.finance.corrections import Signature
from costs.models import Correction
from costs.reports.forms import read_selection
from costs.reports.links import View, records_url, shows_refusals, with_default_dates
from costs.reports.selection import ANY_LIVE_STATE, Bucket, Selection
from costs.views.correction_forms import AttemptForm, NodeRateForm, OwnerForm, RateForm, ReasonForm
from costs.views.finance import month_url
from gpuplatform.accounts import access
from gpuplatform.accounts.middleware import PageRequest
from gpuplatform.accounts.models import Team
from gpuplatform.core.problems import Refusal
from jobs.access import visible_job
from jobs.models import Attempt, Job, Task

Change = Callable[[dict[str, Any], Signature], Correction]


def form_page(view: View) -> View:
    """Corrections take turns from reading to saving, so that a form notices one made since it was opened."""

    @require_http_methods(["GET", "HEAD", "POST"])
    @transaction.atomic
    @wraps(view)
    def page(request: PageRequest, **arguments: Any) -> HttpResponseBase:
        access.require_finance(request.user)
        if request.method == "POST":
            ledger.lock()
        return view(request, **arguments)

    return page


def _posted(request: PageRequest) -> Any:
    return request.POST if request.method == "POST" else None


def _correct(
    request: PageRequest, form: forms.Form, change: Change, back: str, **context: Any
) -> HttpResponse:
    if form.is_valid():
        try:
            correction = change(form.cleaned_data, Signature(request.user, form.cleaned_data["reason"]))
        except Refusal as refusal:
            for problem in refusal.problems:
                form.add_error(problem.field, problem.message)
        else:
            messages.success(request, correction.change)
            return redirect(back)
    return render(request, "costs/correct.html", {"form": form, "back": back, **context})


def _settle(
    request: PageRequest, selection: Selection, form: forms.Form, change: Change, **context: Any
) -> HttpResponse:
    filters = [selection.provider, selection.accelerator, selection.user]
    context |= {
        "selection": selection,
        "filters": [value for value in filters if value],
        "affected": unsettled.unsettled(selection, selection.bucket, max_groups=0),
        "records_url": records_url(selection),
    }
    return _correct(request, form, change, month_url(selection.start or timezone.localdate()), **context)


def _bucket(request: PageRequest, bucket: str) -> Selection:
    return with_default_dates(read_selection(request.GET, request.user).but(bucket=bucket, unsettled=True))[0]


def _attempts(selection: Selection) -> Any:
    return Attempt.objects.filter(id__in=unsettled.entries(selection, selection.bucket).values("attempt"))


@form_page
@shows_refusals
def set_rate(request: PageRequest) -> HttpResponse:
    selection = _bucket(request, Bucket.UNPRICED)
    attempts = _attempts(selection)
    # Machines without a GPU are priced by the node. Where both kinds are unpriced, the GPUs come first.
    per_gpu = attempts.filter(gpus__gt=0).exists()
    attempts = attempts.filter(gpus__gt=0) if per_gpu else attempts

    def change(given: dict[str, Any], signature: Signature) -> Correction:
        return corrections.set_rate(attempts, given["usd"], per_gpu, signature)

    form_class = RateForm if per_gpu else NodeRateForm
    return _settle(
        request,
        selection,
        form_class(_posted(request), initial={"per_gpu": per_gpu}),
        change,
        title="Set a rate",
    )


@form_page
@shows_refusals
def assign_owner(request: PageRequest) -> HttpResponse:
    selection = _bucket(request, Bucket.UNATTRIBUTED)
    entries = unsettled.entries(selection, selection.bucket)
    jobs = Job.objects.filter(id__in=entries.values("job"))
    tasks = Task.objects.filter(id__in=entries.values("attempt__task"))

    def change(given: dict[str, Any], signature: Signature) -> Correction:
        return corrections.assign_owner(jobs, given["cost_owner"], signature, tasks)

    form = OwnerForm(_posted(request))
    teams = Team.objects.filter(memberships__user__username=selection.user)
    return _settle(request, selection, form, change, title="Assign a cost owner", teams_of_user=teams)


@form_page
@shows_refusals
def accept_estimates(request: PageRequest) -> HttpResponse:
    selection = _bucket(request, Bucket.ESTIMATED)

    def change(given: dict[str, Any], signature: Signature) -> Correction:
        return corrections.accept_estimates(_attempts(selection), signature)

    form = ReasonForm(_posted(request))
    title = "Accept the estimates of ended jobs"
    live = unsettled.unsettled(selection.but(state=ANY_LIVE_STATE), Bucket.ESTIMATED, max_groups=0)
    return _settle(request, selection, form, change, title=title, live_jobs=live.jobs)


@form_page
def job_owner(request: PageRequest, job_id: int) -> HttpResponse:
    """Of the whole job, or of the task whose position `?task=` gives."""
    job = visible_job(request, job_id)
    position = request.GET.get("task")
    task = {str(each.position): each for each in job.tasks.all()}.get(position or "")
    if position is not None and task is None:
        raise Http404("The job has no such task.")
    tasks = job.tasks.filter(pk=task.pk) if task else job.tasks.all()

    def change(given: dict[str, Any], signature: Signature) -> Correction:
        return corrections.assign_owner(Job.objects.filter(pk=job.pk), given["cost_owner"], signature, tasks)

    owner = (task or job).cost_owner
    shown = {"cost_owner": owner and owner.name, "of_tasks": [each.cost_owner_id for each in tasks]}
    title = "Change the cost owner"
    if tasks:
        title += f" of task {task}" if task else " of all its tasks"
    form = OwnerForm(_posted(request), initial=shown)
    return _correct(request, form, change, job.get_absolute_url(), title=title, job=job)


@form_page
def attempt(request: PageRequest, job_id: int, number: int) -> HttpResponse:
    job = visible_job(request, job_id)
    found = get_object_or_404(job.attempts, number=number)

    def change(given: dict[str, Any], signature: Signature) -> Correction:
        times = given.get("started_at", found.started_at), given.get("ended_at", found.ended_at)
        return corrections.revise_attempt(found, given["usd_per_hour"], *times, signature)

    form = AttemptForm(_posted(request), found)
    title = f"Correct attempt {number}"
    return _correct(request, form, change, job.get_absolute_url(), title=title, job=job, attempt=found)
