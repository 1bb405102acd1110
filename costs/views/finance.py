"""A month by cost owner, and closing it."""

from datetime import date
from typing import Any

from django import forms
from django.contrib import messages
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db.models import Max, Min, Q, Sum
from django.http import HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_POST, require_safe

from costs import periods
from costs.accrual import ZERO
from costs.finance import statements, unsettled
from costs.invoices.reconciling import has_unbooked
from costs.models import USAGE, Charge, Correction, DailyTotal, Entry, Statement
from costs.reports import totals
from costs.reports.dimensions import NONE, UNATTRIBUTED
from costs.reports.links import EARLIEST, LATEST, charges_url, export_url, records_url, shows_refusals
from costs.reports.selection import Bucket, Selection
from gpuplatform.accounts import access
from gpuplatform.accounts.middleware import PageRequest
from gpuplatform.accounts.models import Organisation
from gpuplatform.core.money import dollars
from gpuplatform.core.problems import Problem, Refusal

MAX_CORRECTIONS = 100


def month_url(month: date) -> str:
    return f"{reverse('costs:finance')}?month={month:%Y-%m}"


def read_month(parameters: QueryDict) -> date | None:
    in_range = [MinValueValidator(EARLIEST), MaxValueValidator(LATEST)]
    field = forms.DateField(required=False, input_formats=["%Y-%m"], validators=in_range)
    try:
        month: date | None = field.clean(parameters.get("month"))
    except forms.ValidationError:
        raise Refusal(Problem("invalid", "Write the month as 2026-01.", "month")) from None
    return month


@require_safe
@shows_refusals
def month(request: PageRequest) -> HttpResponse:
    access.require_finance(request.user)
    current = periods.month_of(timezone.localdate())
    shown = read_month(request.GET) or current
    selection = statements.whole_month(shown)
    with totals.one_snapshot():
        closed = {statement.month: statement for statement in Statement.objects.select_related("closed_by")}
        lines = statements.lines(selection)
        total = totals.total(selection)
        context = _to_settle(selection) | {"total": total, "expired": total.minus(totals.retained(selection))}
    firsts = [rows.aggregate(first=Min("day"))["first"] for rows in (DailyTotal.objects, Charge.objects)]
    first = periods.month_of(min(filter(None, firsts), default=current))
    months = list(periods.months(first, current))
    overdue = [each for each in months if each < current and each not in closed]
    context |= {
        "month": shown,
        "months": [(each, each in closed) for each in sorted({*months, shown}, reverse=True)],
        "statement": closed.get(shown),
        "is_over": shown < current,
        "has_unbooked": has_unbooked(shown),
        "due": overdue if shown == current else [],
        "lines": [(line, _line_url(selection, line)) for line in lines],
        "has_gl_codes": any(line.gl_code for line in lines),
        "unattributed_charges": totals.total_charged(selection.but(cost_owner=UNATTRIBUTED)).usd,
        "charges_url": charges_url(selection),
        "total_usd": statements.total_of(lines),
        "estimated_usd": sum((line.estimated_usd for line in lines), ZERO),
        "corrections": _corrections(selection),
        "most_corrections": MAX_CORRECTIONS,
        "selection": selection,
        "export_url": export_url(selection),
    }
    return render(request, "costs/finance.html", context)


def _line_url(selection: Selection, line: statements.CostOwnerTotal) -> str:
    owned = selection.but(team=line.team, cost_owner=line.cost_owner, corrections=line.is_correction)
    usage_month = f"{line.usage_month:%Y-%m}" if line.is_correction else ""
    url_of = records_url if line.kind == USAGE else charges_url
    return url_of(owned.but(usage_month=usage_month, kind=line.kind))


def _to_settle(selection: Selection) -> dict[str, Any]:
    found = {bucket.value: unsettled.unsettled(selection, bucket) for bucket in Bucket}
    for group in found[Bucket.UNPRICED].groups:
        only = selection.but(
            provider=group["place"] or NONE, accelerator=group["gpu"] or NONE, spot=group["is_spot"]
        )
        group["query"] = only.query_string()
    for group in found[Bucket.UNATTRIBUTED].groups:
        group["query"] = selection.but(user=group["who"] or UNATTRIBUTED).query_string()
    urls = {bucket: records_url(selection.but(bucket=bucket, unsettled=True)) for bucket in found}
    return {**found, "bucket_urls": urls, "is_settled": not any(bucket.jobs for bucket in found.values())}


def _corrections(selection: Selection) -> Any:
    """Those made during the month, and those that changed its usage."""
    assert selection.start
    zone = Organisation.current().zone
    made = Q(
        at__gte=periods.midnight(selection.start, zone),
        at__lt=periods.midnight(periods.next_month(selection.start), zone),
    )
    touched = Entry.objects.filter(selection.between("usage_day", "usage_day"), correction__isnull=False)
    found = Correction.objects.filter(made | Q(id__in=touched.values("correction"))).select_related("author")
    found = found.annotate(job_id=Min("entries__job"), last_job_id=Max("entries__job"))
    return found.order_by("-at")[:MAX_CORRECTIONS]


@require_POST
def close(request: PageRequest) -> HttpResponse:
    access.require_finance(request.user)
    closing = periods.month_of(timezone.localdate())
    try:
        closing = read_month(request.POST) or closing
        statement = statements.close(closing, request.user)
    except Refusal as refusal:
        messages.error(request, str(refusal))
    else:
        total = statement.lines.aggregate(usd=Sum("usd", default=0))["usd"]
        messages.success(request, f"{closing:%B %Y} is closed at {dollars(total)}.")
    return redirect(month_url(closing))
