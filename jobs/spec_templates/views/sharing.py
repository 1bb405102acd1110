"""Where a job's submitter chooses what the team may see and copy."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.text import Truncator
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from gpuplatform.accounts.access import require
from gpuplatform.accounts.middleware import PageRequest
from gpuplatform.web.forms import OptimisticLockMixin, editing
from jobs.access import may_run_again, visible_job
from jobs.models import Job
from jobs.spec_templates import sharing


class ShareForm(OptimisticLockMixin, forms.Form):
    variables = forms.MultipleChoiceField(label="Values", required=False, widget=forms.CheckboxSelectMultiple)
    uploads = forms.BooleanField(
        label="Attached files", required=False, help_text="All of them, as they are: check for keys first."
    )

    def __init__(self, job: Job, *args: Any, **kwargs: Any) -> None:
        share = sharing.share_of(job)
        super().__init__(*args, initial={"variables": share.variables, "uploads": share.files}, **kwargs)
        values = sharing.shareable_values(job)
        choices = [(name, f"{name} = {Truncator(job.mask(text)).chars(60)}") for name, text in values.items()]
        self.fields["variables"].choices = choices  # type: ignore[attr-defined]
        if not values:
            del self.fields["variables"]
        if not job.uploads.exists():
            del self.fields["uploads"]


@require_safe
def panel(request: PageRequest, job_id: int) -> HttpResponse:
    job = visible_job(request, job_id)
    if not may_run_again(request.user, job) or not (sharing.shareable_values(job) or job.uploads.exists()):
        return HttpResponse()
    return render(request, "spec_templates/panel.html", {"job": job, "share": sharing.share_of(job)})


@never_cache
def share(request: PageRequest, job_id: int) -> HttpResponse:
    job = visible_job(request, job_id)
    require(may_run_again(request.user, job), "Only a job's submitter can share its values and files.")
    with editing(request, job):
        form = ShareForm(job, request.POST if request.method == "POST" else None)
        if form.is_valid():
            chosen = form.cleaned_data
            sharing.set_share(job, chosen.get("variables", []), chosen.get("uploads", False), request.user)
            messages.success(request, "Saved what your team sees of this job.")
            return redirect(job)
    return render(request, "spec_templates/share.html", {"job": job, "form": form})
