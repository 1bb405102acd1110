"""The pages that bring past jobs in, and that say when they go."""

from datetime import timedelta
from typing import Any

from django import forms
from django.db.models import Count, Min, Sum
from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_http_methods, require_safe

from costs import clock, periods
from costs.finance import retention
from costs.imports.importing import PAGE_MEGABYTES, import_jobs, read_file
from costs.models import CostRecord
from gpuplatform.accounts.access import is_admin, require, sees_all_costs
from gpuplatform.accounts.changes.tier import GRACE, RETENTION_DAYS, retention_days
from gpuplatform.accounts.middleware import PageRequest
from gpuplatform.accounts.models import Organisation, Tier
from gpuplatform.core.problems import Refusal
from gpuplatform.formats.csvfiles import MAX_PROBLEMS
from jobs.models import Job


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


@require_safe
def retention_page(request: PageRequest) -> HttpResponse:
    require(sees_all_costs(request.user), "Retention is for finance and admins.")
    now, organisation = timezone.now(), Organisation.current()
    lowers_at = organisation.retention_lowers_at
    lowers_at = lowers_at if lowers_at and lowers_at > now else None
    days, shortest = retention_days(now), timedelta(days=RETENTION_DAYS[Tier.TEAM])

    def gone_in(wait: int) -> dict[str, Any]:
        then = now + timedelta(days=wait)
        cutoff = then - timedelta(days=retention_days(then))
        last_day = periods.day_of(cutoff, organisation.zone)
        jobs = retention.ended_before(cutoff).aggregate(
            jobs=Count("id"), usd=Sum("cost_record__usd"), gpu_hours=Sum("cost_record__gpu_hours")
        )
        return {"wait": wait, "last_day": last_day, **jobs}

    oldest = Job.objects.aggregate(oldest=Min("ended_at"))["oldest"]
    next_at = oldest and oldest + timedelta(days=days)
    if oldest and lowers_at:
        next_at = min(next_at, max(lowers_at, oldest + shortest))
    context = {
        "organisation": organisation,
        "days": days,
        "lowers_at": lowers_at,
        "can_lower": RETENTION_DAYS[organisation.tier] > shortest.days,
        "lost_on_team": retention.ended_before((lowers_at or now + GRACE) - shortest).count(),
        "oldest": oldest,
        "first_day": CostRecord.objects.aggregate(first=Min("first_day"))["first"] or clock.today(),
        "next_at": next_at,
        "is_due": next_at and next_at <= now,
        "outlook": [gone_in(wait) for wait in (1, 7, 30)],
        "is_admin": is_admin(request.user),
    }
    return render(request, "costs/retention.html", context)
