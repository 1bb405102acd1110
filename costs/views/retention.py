"""The page that says when jobs are removed, and the export of those that go next."""

from datetime import datetime, timedelta
from typing import Any

from django.db.models import Count, Min, Sum
from django.http import Http404, HttpResponse, StreamingHttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_safe

from costs import exports
from costs.finance import retention
from gpuplatform.accounts.access import is_admin, require, sees_all_costs
from gpuplatform.accounts.changes.tier import GRACE, RETENTION_DAYS, retention_days
from gpuplatform.accounts.middleware import PageRequest
from gpuplatform.accounts.models import Organisation, Tier

OUTLOOK_DAYS = (1, 7, 30)
SHORTEST = timedelta(days=RETENTION_DAYS[Tier.TEAM])
WHO_MAY = "Retention is for finance and admins."


def _in_days(days: int) -> datetime:
    return timezone.now() + timedelta(days=days)


def _outlook(days: int) -> dict[str, Any]:
    then = _in_days(days)
    sums = retention.expired(then).aggregate(
        jobs=Count("id"), usd=Sum("cost_record__usd"), gpu_hours=Sum("cost_record__gpu_hours")
    )
    return {"wait": days, "last_day": timezone.localdate(then - timedelta(days=retention_days(then))), **sums}


@require_safe
def page(request: PageRequest) -> HttpResponse:
    require(sees_all_costs(request.user), WHO_MAY)
    now, organisation = timezone.now(), Organisation.current()
    lowers_at = organisation.retention_lowers_at
    if lowers_at and lowers_at <= now:
        lowers_at = None
    days = retention_days(now)

    # A job that is kept beyond its time, for a correction or a notice, is not the next to go.
    is_due = retention.expired(now).exists()
    within_time = retention.ended_before(now).filter(ended_at__gte=now - timedelta(days=days))
    next_to_go = within_time.aggregate(end=Min("ended_at"))["end"]
    next_at = next_to_go and next_to_go + timedelta(days=days)
    if next_to_go and lowers_at:
        next_at = min(next_at, max(lowers_at, next_to_go + SHORTEST))
    context = {
        "organisation": organisation,
        "days": days,
        "lowers_at": lowers_at,
        "can_lower": RETENTION_DAYS[organisation.tier] > SHORTEST.days,
        "lost_on_team": retention.ended_before((lowers_at or now + GRACE) - SHORTEST).count(),
        "oldest": retention.ended_before(now).aggregate(end=Min("ended_at"))["end"],
        "next_at": next_at,
        "is_due": is_due,
        "outlook": [_outlook(wait) for wait in OUTLOOK_DAYS],
        "is_admin": is_admin(request.user),
    }
    return render(request, "costs/retention.html", context)


@require_safe
def export(request: PageRequest, days: int) -> StreamingHttpResponse:
    require(sees_all_costs(request.user), WHO_MAY)
    if days not in OUTLOOK_DAYS:
        raise Http404
    then = _in_days(days)
    return exports.download_jobs(retention.expired(then), f"jobs_expiring_by_{timezone.localdate(then)}")
