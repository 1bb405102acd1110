"""Cost records: the list, its download, and one job's panel."""

from decimal import Decimal
from typing import Any, NamedTuple

from django import forms
from django.db.models import Count, Q, Sum
from django.http import HttpResponse, StreamingHttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_safe

from costs import exports
from costs.accrual import ZERO, rate_per_gpu
from costs.finance import retention
from costs.models import Correction, CostRecord
from costs.reports import records, totals
from costs.reports.choices import choices
from costs.reports.forms import Choice, ExportForm, SelectionForm
from costs.reports.links import shows_refusals, this_page, toolbar, with_default_dates
from costs.reports.selection import ANY_LIVE_STATE, Selection
from costs.reports.totals import Spend
from gpuplatform.accounts import access
from gpuplatform.accounts.middleware import PageRequest
from gpuplatform.accounts.models import Team
from jobs.access import visible_job
from jobs.models import Attempt, Job, Origin

PAGE_SIZE = 50
LATEST_ATTEMPTS = 10  # in a job's panel, until all are asked for


class ListForm(SelectionForm):
    sort = Choice([(name, name) for name in records.ORDERS], "The order of the rows.")
    page = forms.IntegerField(required=False, min_value=1, max_value=1_000_000)


class AttemptCost(NamedTuple):
    attempt: Attempt
    usd_per_gpu_hour: Decimal | None
    gpu_hours: Decimal
    usd: Decimal | None


def running_now(selection: Selection) -> dict[str, Any]:
    """`usd_per_hour` is of the priced jobs, and None without one."""
    running = selection.but(start=timezone.localdate()).entries().filter(running=True)
    return running.aggregate(
        jobs=Count("job", distinct=True),
        unpriced=Count("job", Q(priced=False), distinct=True),
        usd_per_hour=Sum("attempt__usd_per_hour"),
    )


@require_safe
@shows_refusals
def listing(request: PageRequest) -> HttpResponse:
    form = ListForm(request.GET)
    selection, _, _ = with_default_dates(form.selection(request.user))
    sort, page = form.cleaned_data["sort"] or "cost", form.cleaned_data["page"] or 1
    with totals.one_snapshot():
        found = records.listed(selection, sort, PAGE_SIZE + 1, (page - 1) * PAGE_SIZE)
        total = totals.total(selection)
        expired = Spend() if selection.needs_jobs else total.minus(totals.retained(selection))
        running = running_now(selection) if selection.state == ANY_LIVE_STATE else None
    context = toolbar(request, selection, {"q", "team", "state", "bucket", "cluster"}) | {
        "choices": choices(selection),
        "records": found[:PAGE_SIZE],
        "total": total,
        "running": running,
        "kept_from": retention.cuts_into(selection),
        "expired": expired if any(expired) else None,
        "teams": Team.objects.visible_to(request.user).values_list("name", flat=True),
        "states": form.fields["state"].choices,
        "buckets": form.fields["bucket"].choices,
        "sort": sort,
        "rows_before": (page - 1) * PAGE_SIZE,
        "this_year": timezone.localdate().year,
        "sort_urls": {name: this_page(request, sort=name) for name in records.ORDERS},
        "previous_url": this_page(request, page=str(page - 1)) if page > 1 else None,
        "next_url": this_page(request, page=str(page + 1)) if len(found) > PAGE_SIZE else None,
    }
    return render(request, "costs/records.html", context)


@require_safe
@shows_refusals
def export(request: PageRequest) -> StreamingHttpResponse:
    return exports.download(ExportForm(request.GET), request.user)


def _attempt_costs(job: Job, limit: int | None) -> list[AttemptCost]:
    """Of the latest attempts, in their order."""
    attempts = list(job.attempts.select_related("task__cost_owner").reverse()[:limit])
    entries = job.entries.filter(attempt__in=attempts)
    sums = entries.values("attempt").annotate(hours=Sum("gpu_hours"), dollars=Sum("usd"))
    posted = {row["attempt"]: row for row in sums}
    found = []
    for attempt in reversed(attempts):
        row = posted.get(attempt.pk, {"hours": ZERO, "dollars": ZERO})
        usd = None if attempt.usd_per_hour is None else row["dollars"]
        found.append(
            AttemptCost(attempt, rate_per_gpu(attempt.usd_per_hour, attempt.gpus), row["hours"], usd)
        )
    return found


@require_safe
def job_panel(request: PageRequest, job_id: int) -> HttpResponse:
    job = visible_job(request, job_id)
    with totals.one_snapshot():
        record = CostRecord.objects.filter(job=job).first()
        attempts = _attempt_costs(job, None if "all" in request.GET else LATEST_ATTEMPTS)
        attempts_left_out = job.attempts.count() - len(attempts)
        total = totals.total(Selection(job=job.pk))
    corrections = Correction.objects.filter(entries__job=job).distinct()
    context = {
        "job": job,
        "attempts": attempts,
        "attempts_left_out": attempts_left_out,
        "record": record,
        "total": total,
        "changing": job.is_live or any(cost.attempt.needs_posting for cost in attempts),
        "corrections": corrections.select_related("author").order_by("at"),
        "may_correct": access.sees_all_costs(request.user) and job.origin != Origin.UNDONE,
    }
    return render(request, "costs/job_panel.html", context)
