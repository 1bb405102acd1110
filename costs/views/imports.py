"""The page that imports past jobs."""

from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_http_methods

from costs import clock, periods
from costs.imports.importing import PAGE_MEGABYTES, import_jobs, read_file
from gpuplatform.accounts.access import is_admin, require
from gpuplatform.accounts.changes.tier import retention_days
from gpuplatform.accounts.middleware import PageRequest
from gpuplatform.accounts.models import Organisation
from gpuplatform.core.problems import Refusal
from gpuplatform.formats.csvfiles import MAX_PROBLEMS


class ImportForm(forms.Form):
    upload = forms.FileField(
        label="CSV file",
        help_text=f"Up to {PAGE_MEGABYTES} MB, which can take a minute.",
        widget=forms.FileInput({"accept": ".csv,.tsv,.txt,text/csv"}),
    )


@require_http_methods(["GET", "HEAD", "POST"])
def import_page(request: PageRequest) -> HttpResponse:
    require(is_admin(request.user), "Only admins import history, since it can create teams.")
    form = ImportForm(request.POST, request.FILES) if request.method == "POST" else ImportForm()
    zone = Organisation.current().zone
    context: dict[str, Any] = {"form": form, "zone": zone, "days": retention_days(timezone.now())}
    context["yesterday"] = clock.today() - periods.DAY
    if form.is_valid():
        upload, dry_run = form.cleaned_data["upload"], request.POST.get("action") != "import"
        try:
            data = read_file(upload, PAGE_MEGABYTES)
            result = import_jobs(data, request.user, source=upload.name, dry_run=dry_run)
        except Refusal as refusal:
            context |= {"problems": refusal.problems, "may_be_more": len(refusal.problems) >= MAX_PROBLEMS}
        else:
            context["outcome"] = result
            if result.added:
                first = periods.day_of(result.added[0].start, zone)
                context["shown"] = f"from={first}&to={clock.today()}"
    return render(request, "costs/import.html", context)
