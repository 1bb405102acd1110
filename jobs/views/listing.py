from datetime import datetime, time

from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_safe

from gpuplatform.accounts.access import is_admin
from gpuplatform.accounts.middleware import PageRequest
from gpuplatform.accounts.models import Team
from gpuplatform.core.ids import is_id
from jobs.filters import JobFilter
from jobs.models import Job
from jobs.sweeps import folding
from jobs.views.forms import UntilForm

PAGE_SIZE = 50


@require_safe
def job_list(request: PageRequest) -> HttpResponse:
    """Paged by the last job shown, so that no page counts or skips a million rows."""
    visible = Job.objects.visible_to(request.user)
    filters = JobFilter(request.GET, visible)
    jobs = filters.qs
    dates = UntilForm(request.GET)
    day = dates.cleaned_data["until"] if dates.is_valid() else None
    if day:
        jobs = jobs.filter(created_at__lte=datetime.combine(day, time.max, timezone.get_current_timezone()))
    matching, jobs = jobs, folding.folded(jobs).order_by("-created_at", "-id")
    before = request.GET.get("before", "")
    last_shown = visible.filter(pk=before).only("created_at").first() if is_id(before) else None
    if last_shown:
        jobs = jobs.filter(created_at__lte=last_shown.created_at)
        jobs = jobs.exclude(created_at=last_shown.created_at, id__gte=last_shown.pk)
    jobs = jobs.defer("spec_text", "decisions").prefetch_related(
        "cost_owner", "cost_record", "tasks__cost_owner"
    )
    page = list(jobs[: PAGE_SIZE + 1])
    is_filtered = filters.form.has_changed() or dates.has_changed()
    context = {
        "jobs": page[:PAGE_SIZE],
        "rows": folding.rows_of(page[:PAGE_SIZE], visible, matching if is_filtered else None),
        "older_than": page[PAGE_SIZE - 1].pk if len(page) > PAGE_SIZE else None,
        "is_first_page": last_shown is None,
        "form": filters.form,
        "dates": dates,
        "filtered": is_filtered,
        "is_admin": is_admin(request.user),
        "teams": Team.objects.visible_to(request.user),
    }
    return render(request, "jobs/list.html#rows" if request.htmx else "jobs/list.html", context)
