"""The pages that load the clouds' bills, compare them with our figures, and book the differences."""

from datetime import date
from typing import Any

from django import forms
from django.contrib import messages
from django.core.files.uploadedfile import UploadedFile
from django.db.models import Min
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from costs import clock, periods
from costs.accrual import ZERO
from costs.imports.worker import progress_of
from costs.invoices import booking, loading, reconciling, uploads
from costs.invoices.rates import parse_rates
from costs.invoices.uploads import MAX_MEGABYTES
from costs.models import DailyTotal, Invoice, InvoiceUpload, Statement
from costs.reports.links import shows_refusals
from costs.views.finance import month_url, read_month
from gpuplatform.accounts import access
from gpuplatform.accounts.middleware import PageRequest
from gpuplatform.core.money import dollars
from gpuplatform.core.problems import Refusal

MAX_LISTED = 20  # machines or tags of one provider


class SeveralFilesInput(forms.FileInput):
    allow_multiple_selected = True


class SeveralFilesField(forms.FileField):
    widget = SeveralFilesInput

    def clean(self, data: Any, initial: Any = None) -> list[UploadedFile]:
        clean_one = super().clean
        files = [clean_one(file) for file in data or [None]]
        if sum(file.size for file in files) > MAX_MEGABYTES * 1024**2:
            raise forms.ValidationError(
                f"That is over {MAX_MEGABYTES} MB. Compress it, or use `gpuplatform import_invoice`."
            )
        return files


class RatesForm(forms.Form):
    rates = forms.CharField(
        label="Exchange rate",
        max_length=500,
        required=False,
        help_text="Only for a bill in another currency: EUR=1.08 if one euro was 1.08 dollars that month.",
    )

    def clean_rates(self) -> str:
        rates: str = self.cleaned_data["rates"]
        try:
            parse_rates(rates)
        except Refusal as refusal:
            raise forms.ValidationError(str(refusal)) from None
        return rates


class UploadForm(RatesForm):
    field_order = ["exports"]
    exports = SeveralFilesField(
        label="Files",
        help_text=f"CSV, gzipped CSV or Parquet, up to {MAX_MEGABYTES} MB. Choose all parts together.",
    )
    add = forms.BooleanField(label="Add to a loaded bill, as further parts", required=False)


def _url(month: date) -> str:
    return f"{reverse('costs:reconciliation')}?month={month:%Y-%m}"


@require_safe
@shows_refusals
def reconciliation(request: PageRequest) -> HttpResponse:
    access.require_finance(request.user)
    billed = set(Invoice.objects.values_list("month", flat=True).distinct())
    current = periods.month_of(clock.today())
    month = read_month(request.GET) or max(billed, default=periods.previous_month(current))
    first = DailyTotal.objects.aggregate(first=Min("day"))["first"] or current
    providers, removed = reconciling.reconcile(month), reconciling.booked_without_bill(month)
    rows = [(each.provider, row) for each in providers for row in each.rows if row.to_book_usd]
    changes = [row.to_book_usd for _, row in rows if not row.held]
    changes += [-usd for booked in removed.values() for usd in booked.values()]
    context = {
        "month": month,
        "months": sorted({*billed, *periods.months(first, current), month}, reverse=True),
        "is_closed": Statement.objects.filter(month=month).exists(),
        "providers": providers,
        "without_bill": reconciling.without_bill(month),
        "removed": list(removed),
        "changes": len(changes),
        "to_book_usd": sum(changes, ZERO),
        "held": [(provider, row) for provider, row in rows if row.held],
        "invoices": Invoice.objects.filter(month=month).select_related("by").order_by("provider", "pk"),
        "finance_url": month_url(month),
        "max_listed": MAX_LISTED,
    }
    return render(request, "costs/invoices/reconciliation.html", context)


@require_POST
@shows_refusals
def book(request: PageRequest) -> HttpResponse:
    access.require_finance(request.user)
    month = read_month(request.POST)
    if month is None:
        return redirect("costs:reconciliation")
    ticked = request.POST.getlist("confirmed")
    result = booking.book(month, request.user, lambda provider, owner_id: f"{provider}:{owner_id}" in ticked)
    if count := len(result.booked):
        total = dollars(result.booked_usd)
        messages.success(request, f"Booked {count} difference{pluralize(count)}, {total} in all.")
    else:
        messages.info(request, "Nothing was booked.")
    return redirect(_url(month))


@require_POST
def remove(request: PageRequest, invoice_id: int) -> HttpResponse:
    access.require_finance(request.user)
    invoice = get_object_or_404(Invoice, pk=invoice_id)
    loading.remove(invoice, request.user)
    messages.success(request, f"Removed {invoice}.")
    return redirect(_url(invoice.month))


@require_http_methods(["GET", "HEAD", "POST"])
def load(request: PageRequest) -> HttpResponse:
    access.require_finance(request.user)
    form = UploadForm(request.POST, request.FILES) if request.method == "POST" else UploadForm()
    if form.is_valid():
        given = form.cleaned_data
        return redirect(uploads.receive(given["exports"], request.user, given["rates"], given["add"]))
    recent = InvoiceUpload.objects.select_related("by").order_by("-pk")[:MAX_LISTED]
    return render(request, "costs/invoices/load.html", {"form": form, "uploads": recent})


@require_http_methods(["GET", "HEAD", "POST"])
def upload(request: PageRequest, upload_id: int) -> HttpResponse:
    access.require_finance(request.user)
    found = get_object_or_404(InvoiceUpload, pk=upload_id)
    form = RatesForm(request.POST if request.method == "POST" else None, initial={"rates": found.rates})
    if form.is_valid():
        uploads.try_again(found, form.cleaned_data["rates"], request.user)
        return redirect(found)
    loaded = [loading.Loaded.model_validate(each) for each in found.loaded]
    context = {
        "upload": found,
        "form": form,
        "progress": progress_of(found),
        # The page has a field where the command has a flag.
        "problem": found.problem and found.problem["message"].replace(" (--rate)", ""),
        "loaded": loaded,
        "main_month": max(loaded, key=lambda each: (not each.is_stray, each.rows)).month if loaded else None,
    }
    return render(request, "costs/invoices/upload.html", context)
