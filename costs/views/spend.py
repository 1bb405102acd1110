"""The spend of the organisation, of a team and of oneself: one page with three starting points."""

from collections import defaultdict
from datetime import date
from decimal import Decimal
from typing import Any, NamedTuple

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
from costs.reports.dimensions import SPLITS, UNATTRIBUTED
from costs.reports.forms import Choice, SelectionForm
from costs.reports.links import (
    filter_for_row,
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
from gpuplatform.accounts import access
from gpuplatform.accounts.middleware import PageRequest
from gpuplatform.accounts.models import Team
from gpuplatform.core import hooks
from gpuplatform.web.shell import Link

MAX_ROWS = 250
STEP, SPLIT = 0, 1  # the two parts of a cell's key


class SpendForm(SelectionForm):
    by = Choice([(name, split.label) for name, split in SPLITS.items()], "What the chart and the table show.")


class TableRow(NamedTuple):
    key: str
    spend: Spend
    corrected_usd: Decimal  # the part of it that is for closed months
    share: int | None
    change: int | None
    jobs_url: str | None
    page_url: str | None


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


def _share(part: Decimal, whole: Decimal) -> int | None:
    return round(part / whole * 100) if whole > 0 and 0 <= part <= whole else None


def _percent_change(now: Decimal, before: Decimal) -> int | None:
    return round((now - before) / before * 100) if before > 0 else None


def _page(request: PageRequest, title: str, first_split: str, **scope: str) -> HttpResponse:
    form = SpendForm(request.GET)
    selection, start, end = with_default_dates(form.selection(request.user).but(**scope))
    split = form.cleaned_data["by"] or first_split
    with totals.one_snapshot():
        context = _today_context(selection, start, end)
        context |= _spend_context(selection, start, end, split, context.get("forecast"))
        context["budgets"] = budget_panel(selection, request.user)
    own_teams = request.user.memberships.order_by("team__name").values_list("team__name", flat=True)
    context |= toolbar(request, selection, set(scope)) | {
        "title": title,
        "kept_from": retention.cuts_into(selection),
        "split": SPLITS[split],
        "may_import": access.sees_all_costs(request.user),
        "tabs": [
            Link(tab.label, this_page(request, by=name), name == split)
            for name, tab in SPLITS.items()
            if name not in scope
        ],
        "panels": [f"{reverse(name)}?{selection.query_string()}" for name in _panel_routes()],
        "own_teams": [] if "team" in scope else own_teams,
    }
    return render(request, "costs/spend.html", context)


def _of_jobs(selection: Selection) -> Selection:
    """The filter stays as it is where that changes nothing, so that links are plain."""
    leaves_out = not selection.kind and selection.charges().exists()
    return selection.but(kind=USAGE) if leaves_out else selection


def _spend_context(
    selection: Selection, start: date, end: date, split: str, month_forecast: Decimal | None
) -> dict[str, Any]:
    step = figures.step_of(start, end)
    # Days that are still to come have no spend to compare.
    today = timezone.localdate()
    earlier_start, earlier_end = periods.period_before(start, today if start <= today < end else end)
    # A month's charges count on one day, so only jobs are compared, forecast and drawn.
    earlier = _of_jobs(selection.but(start=earlier_start, end=earlier_end))
    cells, earlier_cells = totals.breakdown(selection, step, split), totals.breakdown(earlier, step, split)
    by_key, earlier_by_key = _summed_by(cells, SPLIT), _summed_by(earlier_cells, SPLIT)
    total, earlier_total = totals.add_up(by_key.values()), totals.add_up(earlier_by_key.values())

    ranked = totals.ranked(by_key)
    # A row that a correction has made negative has no share, and enlarges no other's.
    charged_usd = sum((row.spend.usd for row in ranked if row.spend.usd > 0), ZERO)
    corrected = {}
    if selection.corrections is not False:
        corrected = totals.breakdown(selection.but(corrections=True), split)
    rows = []
    with_page = _team_names(selection) if split == "team" else set()
    for key, spend in ranked[:MAX_ROWS]:
        only = filter_for_row(split, key)
        rows.append(
            TableRow(
                key,
                spend,
                corrected_usd=corrected.get((key,), Spend()).usd,
                share=_share(spend.usd, charged_usd),
                change=_percent_change(spend.jobs_usd, earlier_by_key.get(key, Spend()).jobs_usd),
                jobs_url=None if only is None else records_url(selection, **only),
                page_url=_team_url(selection, key) if key in with_page else None,
            )
        )
    context = {
        "total": total,
        "rows": rows,
        "rows_left_out": len(ranked) - len(rows),
        "earlier": earlier,
        "earlier_total": earlier_total,
        "earlier_url": records_url(earlier),
        "change": _percent_change(total.jobs_usd, earlier_total.jobs_usd),
        "has_charges": any(row.spend.charges_usd for row in ranked),
        "costliest": records.listed(selection, "cost", limit=6),
    }
    if selection.state in ("", "failed"):
        usd = totals.failed_usd(selection)
        context["failed"] = {"usd": usd, "share": _share(usd or ZERO, total.jobs_usd)}
    if selection.corrections is None:
        context["corrected"] = totals.add_up(corrected.values())
    if rows:
        earlier_by_step = _summed_by(earlier_cells, STEP)
        earlier_steps = figures.spans(earlier_start, earlier_end, step)
        before = [earlier_by_step.get(key, Spend()).usd for key in earlier_steps]
        keys = [row.key for row in ranked if row.spend.jobs_usd or not row.spend.charges_usd]
        context["over_time"] = figures.over_time(_of_jobs(selection), start, end, split, keys, cells)
        context["running_total"] = figures.running_total(
            start, end, _summed_by(cells, STEP), before, month_forecast
        )
    return context


def _team_names(selection: Selection) -> set[str]:
    """One's own job in another team brings that team into the ranking, but does not open its page."""
    assert selection.viewer
    return set(Team.objects.visible_to(selection.viewer).values_list("name", flat=True))


def _team_url(selection: Selection, name: str) -> str:
    return f"{reverse('costs:team', args=[name])}?{selection.but(team='').query_string()}"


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
