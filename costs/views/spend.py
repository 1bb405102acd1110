"""The spend of the organisation, of a team and of oneself: one page with three starting points."""

from collections import defaultdict
from datetime import date
from decimal import Decimal
from typing import Any

from django.http import Http404, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_safe

from costs import periods
from costs.accrual import ZERO
from costs.budgets.views.panel import budget_panel
from costs.finance import retention
from costs.models import USAGE
from costs.reports import forecast, records, totals
from costs.reports.choices import choices
from costs.reports.dimensions import GROUPS, LABEL_PREFIX, PERIODS, SPLITS, UNATTRIBUTED, dimension_named
from costs.reports.fields import MAX_GROUPS, GroupsField
from costs.reports.forms import SummaryForm
from costs.reports.links import (
    records_url,
    shows_refusals,
    this_page,
    toolbar,
    with_default_dates,
)
from costs.reports.selection import Selection
from costs.reports.totals import Breakdown, Spend
from costs.views import figures
from costs.views.records import running_now
from costs.views.spend_table import share, table
from gpuplatform.accounts import access
from gpuplatform.accounts.middleware import PageRequest
from gpuplatform.accounts.models import Team, User
from gpuplatform.core import hooks
from gpuplatform.web.shell import Link
from jobs.access import may_approve
from jobs.admission import approval
from jobs.models import Job

STEP, SPLIT = 0, 1  # the two parts of a cell's key


class SpendForm(SummaryForm):
    by = GroupsField()
    then = GroupsField()

    def groups(self, first_split: str) -> list[str]:
        """The page's two lists send `by` and `then`. `group_by` works as in the API."""
        given = self.cleaned_data
        names = [*(given["by"] or given["group_by"] or [first_split]), *given["then"]]
        return list(dict.fromkeys(names))[:MAX_GROUPS]


@require_safe
@shows_refusals
def organisation(request: PageRequest) -> HttpResponse:
    title = "Organisation spend" if access.sees_all_costs(request.user) else "Spend of your teams"
    return _page(request, title, "team")


@require_safe
@shows_refusals
def team(request: PageRequest, name: str) -> HttpResponse:
    is_bucket = name == UNATTRIBUTED and access.sees_all_costs(request.user)
    is_visible = "\0" not in name and Team.objects.visible_to(request.user).filter(name=name).exists()
    if not (is_bucket or is_visible):
        raise Http404
    return _page(request, f"Team {name}", "cost_owner", team=name)


@require_safe
@shows_refusals
def own(request: PageRequest) -> HttpResponse:
    return _page(request, "My spend", "cost_owner", user=request.user.username)


def _page(request: PageRequest, title: str, first_split: str, **scope: str) -> HttpResponse:
    form = SpendForm(request.GET)
    selection, start, end = with_default_dates(form.selection(request.user).but(**scope))
    groups = form.groups(first_split)
    split = next((group for group in groups if group not in PERIODS), first_split)  # of the chart
    with totals.one_snapshot():
        context = _today_context(selection, start, end)
        context |= _spend_context(selection, start, end, groups, split, context.get("forecast"))
        context["budgets"] = budget_panel(selection, request.user)
    own_teams = request.user.memberships.order_by("team__name").values_list("team__name", flat=True)
    offered = choices(selection)
    names = [*GROUPS, *(f"{LABEL_PREFIX}{key}" for key in offered.label_keys), *groups]
    context |= toolbar(request, selection, {"cluster", *scope}) | {
        "title": title,
        "kept_from": retention.cuts_into(selection),
        "choices": offered,
        "groups": [dimension_named(name) for name in groups],
        "group_by": ",".join(groups),
        "offered_groups": [dimension_named(name) for name in dict.fromkeys(names)],
        "parameters": [pair for pair in selection.parameters().items() if pair[0] not in scope],
        "may_import": access.sees_all_costs(request.user),
        "tabs": [
            Link(dimension_named(name).label, this_page(request, by=name, then=""), name == split)
            for name in dict.fromkeys([*SPLITS, split])
            if name not in scope
        ],
        "panels": [f"{reverse(name)}?{selection.query_string()}" for name in _panel_routes()],
        "to_approve": _to_approve(request.user, scope["team"]) if "team" in scope else [],
        "dates": Selection(selection.start, selection.end).query_string(),
        "own_teams": [] if "team" in scope else own_teams,
    }
    return render(request, "costs/spend.html", context)


def _to_approve(user: User, team_name: str) -> list[Job]:
    """Leads start on their team's page, so it names what waits for them. One job stands for its sweep."""
    waiting = approval.pending().filter(job__held_by=approval.APPROVAL, job__team__name=team_name)
    jobs = Job.objects.filter(pk__in=waiting.values("job")).select_related("sweep").order_by("pk")
    first: dict[object, Job] = {}
    for job in jobs.only("name", "user", "team", "sweep__name"):
        first.setdefault(job.sweep or job, job)
    return [job for job in first.values() if may_approve(user, job)]


def _of_jobs(selection: Selection) -> Selection:
    """The filter stays as it is where that changes nothing, so that links are plain."""
    leaves_out = not selection.kind and selection.charges().exists()
    return selection.but(kind=USAGE) if leaves_out else selection


def _spend_context(
    selection: Selection,
    start: date,
    end: date,
    groups: list[str],
    split: str,
    month_forecast: Decimal | None,
) -> dict[str, Any]:
    step = figures.step_of(start, end)
    # Days that are still to come have no spend to compare.
    today = timezone.localdate()
    earlier_start, earlier_end = periods.period_before(start, today if start <= today < end else end)
    # A month's charges count on one day, so only jobs are compared, forecast and drawn.
    earlier = _of_jobs(selection.but(start=earlier_start, end=earlier_end))
    cells, earlier_cells = totals.breakdown(selection, step, split), totals.breakdown(earlier, step, split)
    by_key, earlier_by_key = _by_split(cells), _by_split(earlier_cells)
    total, earlier_total = totals.add_up(by_key.values()), totals.add_up(earlier_by_key.values())

    spent, spent_earlier = by_key, earlier_by_key
    if groups != [split]:
        spent = totals.breakdown(selection, *groups)
        spent_earlier = {} if PERIODS.keys() & groups else totals.breakdown(earlier, *groups)
    context = table(selection, groups, spent, spent_earlier) | {
        "total": total,
        "earlier": earlier,
        "earlier_total": earlier_total,
        "earlier_url": records_url(earlier),
        "change": totals.percent_change(total.jobs_usd, earlier_total.jobs_usd),
        "has_charges": any(spend.charges_usd for spend in spent.values()),
        "costliest": records.listed(selection, "cost", limit=6),
    }
    if selection.state in ("", "failed"):
        usd = totals.failed_usd(selection)
        context["failed"] = {"usd": usd, "share": share(usd or ZERO, total.jobs_usd)}
    if spent:
        earlier_by_step = _summed_by(earlier_cells, STEP)
        earlier_steps = figures.spans(earlier_start, earlier_end, step)
        before = [earlier_by_step.get(key, Spend()).usd for key in earlier_steps]
        ranked = totals.in_order(by_key, [split])
        keys = [key for (key,), spend in ranked if spend.jobs_usd or not spend.charges_usd]
        context["over_time"] = figures.over_time(_of_jobs(selection), start, end, split, keys, cells)
        context["running_total"] = figures.running_total(
            start, end, _summed_by(cells, STEP), before, month_forecast
        )
    return context


def _by_split(cells: Breakdown) -> Breakdown:
    return {(key,): spend for key, spend in _summed_by(cells, SPLIT).items()}


def _summed_by(cells: Breakdown, axis: int) -> dict[str, Spend]:
    parts = defaultdict(list)
    for key, spend in cells.items():
        parts[key[axis]].append(spend)
    return {key: totals.add_up(found) for key, found in parts.items()}


def _today_context(selection: Selection, start: date, end: date) -> dict[str, Any]:
    """What only a range with today in it has: the forecast, and what runs now."""
    today = timezone.localdate()
    if not start <= today <= end or selection.corrections or selection.kind not in ("", USAGE):
        return {}
    month = _of_jobs(selection.but(start=periods.month_of(today), end=today))
    so_far, pace = totals.total(month).known_usd, forecast.pace(selection)
    to_come = pace.still_to_come(periods.month_end(today))
    return {
        "today": today,
        "pace": pace,
        "forecast": None if so_far is None else so_far + to_come,
        "month_url": records_url(month),
        "running": running_now(selection),
    }


def _panel_routes() -> list[str]:
    return hooks.panel_routes(panel for app in hooks.installed() for panel in app.spend_panels)
