"""The pages that import past jobs, and take an import back."""

import re
from typing import Any

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import F
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_http_methods, require_POST

from costs import clock, periods
from costs.imports import undoing, uploads, worker
from costs.imports.importing import PAGE_MEGABYTES, read_file
from costs.imports.reading import Options
from costs.imports.summary import Summary
from costs.models import Import, ImportUpload
from costs.reports.selection import Selection
from gpuplatform.accounts.access import is_admin
from gpuplatform.accounts.changes.tier import retention_days
from gpuplatform.accounts.middleware import PageRequest
from gpuplatform.accounts.models import Organisation
from gpuplatform.core.problems import MAX_PROBLEMS, Refusal
from gpuplatform.core.tasks import enqueue_on_commit

IMPORTS_PER_PAGE = 25
_FROM_THE_FILE = ("", "From the file")
# A message names an option in words and then as the command's flag. The page has a field for it instead.
_FLAG = re.compile(r" \(--[a-z-]+\)")


class UploadForm(forms.Form):
    upload = forms.FileField(
        label="File",
        help_text=f"CSV, an .xlsx workbook or the output of sacct -P, of up to {PAGE_MEGABYTES} MB.",
    )


class OptionsForm(forms.Form):
    date_order = forms.ChoiceField(
        choices=[
            _FROM_THE_FILE,
            ("dmy", "Day, month, year"),
            ("mdy", "Month, day, year"),
            ("ymd", "Year, month, day"),
        ],
        required=False,
    )
    decimal_mark = forms.ChoiceField(
        choices=[_FROM_THE_FILE, (".", "Point: 2.5"), (",", "Comma: 2,5")], required=False
    )
    encoding = forms.CharField(max_length=40, required=False, help_text="If not Unicode, such as cp1251.")
    sheet = forms.CharField(max_length=100, required=False, help_text="Of a workbook with several.")
    provider = forms.CharField(max_length=100, required=False, help_text="For rows that name none.")


@require_http_methods(["GET", "HEAD", "POST"])
def listing(request: PageRequest) -> HttpResponse:
    uploads.require_importer(request.user)
    form = UploadForm(request.POST, request.FILES) if request.method == "POST" else UploadForm()
    if form.is_valid():
        file = form.cleaned_data["upload"]
        try:
            return redirect(uploads.receive(read_file(file, PAGE_MEGABYTES), file.name, request.user))
        except Refusal as refusal:
            form.add_error("upload", str(refusal))
    imports = Import.objects.select_related("by", "undone_by").annotate(upload_id=F("upload")).order_by("-pk")
    page = Paginator(imports, IMPORTS_PER_PAGE).get_page(request.GET.get("page"))
    waiting = ImportUpload.objects.exclude(state=ImportUpload.State.IMPORTED).defer("content", "summary")
    context = {
        "form": form,
        "page": page,
        "imports": [
            (each, worker.progress_of(each) if each.state == Import.State.UNDOING else None) for each in page
        ],
        "uploads": list(waiting.select_related("by").order_by("-pk")[:IMPORTS_PER_PAGE]),
        "is_busy": worker.has_work(),
        "is_admin": is_admin(request.user),
        "zone": Organisation.current().zone,
        "days": retention_days(timezone.now()),
        "yesterday": clock.today() - periods.DAY,
    }
    return render(request, "costs/imports.html", context)


@require_http_methods(["GET", "HEAD", "POST"])
def upload(request: PageRequest, upload_id: int) -> HttpResponse:
    uploads.require_importer(request.user)
    found = get_object_or_404(ImportUpload.objects.defer("content"), pk=upload_id)
    action = request.POST.get("action")
    form = OptionsForm(request.POST if action == "read" else None, initial=found.options)
    try:
        if action == "discard":
            uploads.discard(found)
            return redirect("history:import")
        if action == "import":
            uploads.confirm(found, request.POST.get("version", ""), request.user)
            return redirect(found)
        if form.is_valid():
            uploads.read_again(found, Options(**form.cleaned_data), request.user)
            return redirect(found)
    except Refusal as refusal:
        messages.error(request, str(refusal))
        return redirect(found)
    return render(request, "costs/upload.html", {"form": form, **_describe(found)})


def _describe(found: ImportUpload) -> dict[str, Any]:
    summary = Summary.model_validate(found.summary) if found.summary else None
    months = summary.months if summary else []
    if summary:
        summary.notes = [_FLAG.sub("", note) for note in summary.notes]
    return {
        "upload": found,
        "problems": [{**each, "message": _FLAG.sub("", each["message"])} for each in found.problems],
        "summary": summary,
        "version": uploads.version(found),
        "progress": worker.progress_of(found) if found.is_in_progress else None,
        "may_be_more": len(found.problems) >= MAX_PROBLEMS,
        "spend_query": Selection(months[0].month, clock.today()).query_string() if months else "",
    }


@require_POST
def undo_import(request: PageRequest, import_id: int) -> HttpResponse:
    uploads.require_importer(request.user)
    record = get_object_or_404(Import, pk=import_id)
    try:
        undoing.request_undo(record.pk, request.user)
    except Refusal as refusal:
        messages.error(request, str(refusal))
    else:
        enqueue_on_commit(worker.TASK)
    return redirect("history:import")
