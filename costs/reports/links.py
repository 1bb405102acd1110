"""What the cost pages share: the filter in the URL, and links that keep it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import wraps
from typing import Any

from django.http.response import HttpResponseBase
from django.shortcuts import render
from django.urls import reverse
from django.utils import timezone

from costs import periods
from costs.periods import DAY
from costs.reports.dimensions import CHARGES, EXPIRED, FILTERS, LABEL_PREFIX, PERIODS, dimension_named
from costs.reports.selection import Selection
from gpuplatform.accounts.middleware import PageRequest
from gpuplatform.core.problems import Problem, Refusal
from gpuplatform.web.shell import Link

EARLIEST, LATEST = date(1970, 1, 1), date(2199, 12, 31)
View = Callable[..., HttpResponseBase]
_LABELS = {name: dimension.label for name, dimension in FILTERS.items()}
_LABELS |= {"bucket": "Only", "state": "State", "job": "Job", "q": "Search", "usage_month": "Used in"}
_LABELS["kind"] = "Kind"
_FLAG_LABELS = {
    ("spot", "true"): "Only spot",
    ("spot", "false"): "Only on-demand",
    ("unsettled", "true"): "Only what is still unsettled",
    ("corrections", "true"): "Only corrections",
    ("corrections", "false"): "Without corrections",
}


def shows_refusals(view: View) -> View:
    """Answer a bad filter with a page that says what is wrong with it."""

    @wraps(view)
    def guarded(request: PageRequest, **arguments: Any) -> HttpResponseBase:
        try:
            return view(request, **arguments)
        except Refusal as refusal:
            faulty = {problem.field: "" for problem in refusal.problems if problem.field}
            context = {
                "problems": refusal.problems,
                "without": this_page(request, **faulty) if faulty else "?",
            }
            return render(request, "costs/refused.html", context, status=refusal.status)

    return guarded


def with_default_dates(selection: Selection) -> tuple[Selection, date, date]:
    """A page's range is the month to date, unless its URL says otherwise."""
    today = timezone.localdate()
    end = selection.end or max(today, selection.start or today)
    start = selection.start or periods.month_of(end)
    given = {"from": selection.start, "to": selection.end}
    outside = [name for name, day in given.items() if day and not EARLIEST <= day <= LATEST]
    if outside:
        message = f"Choose dates between {EARLIEST} and {LATEST}."
        raise Refusal(Problem("out_of_range", message, name) for name in outside)
    return selection.but(start=start, end=end), start, end


def records_url(selection: Selection, **more: str) -> str:
    return f"{reverse('costs:records')}?{selection.query_string(**more)}"


def team_url(selection: Selection, name: str) -> str:
    return f"{reverse('costs:team', args=[name])}?{selection.but(team='').query_string()}"


def charges_url(selection: Selection) -> str:
    return f"{reverse('costs:charges')}?{selection.query_string()}"


def export_url(selection: Selection) -> str:
    return f"{reverse('costs:export')}?{selection.query_string()}"


def filter_for_row(group: str, key: str) -> dict[str, str] | None:
    """The filter that leaves one row of a breakdown. None where no job is left to show."""
    if key in (EXPIRED, CHARGES):
        return None
    if group == "spot":
        return {"spot": str(key == "spot").lower()}
    return {group: key}


def row_url(selection: Selection, groups: Sequence[str], keys: Sequence[str]) -> str | None:
    """The cost records of one row of a breakdown."""
    more: dict[str, str] = {}
    for group, key in zip(groups, keys, strict=True):
        if group in PERIODS:
            first, last = _days_of(group, key)
            start, end = max(first, selection.start or first), min(last, selection.end or last)
            selection = selection.but(start=start, end=end)
        elif only := filter_for_row(group, key):
            more |= only
        else:
            return None
    return records_url(selection, **more)


def _days_of(period: str, key: str) -> tuple[date, date]:
    if period == "month":
        first = date.fromisoformat(f"{key}-01")
        return first, periods.month_end(first)
    first = date.fromisoformat(key)
    return first, first + 6 * DAY if period == "week" else first


def _presets(request: PageRequest, selection: Selection) -> list[Link]:
    today = timezone.localdate()
    last_month = periods.previous_month(today)
    last_year = today.year - 1
    ranges = {
        "This month": (periods.month_of(today), today),
        "Last month": (last_month, periods.month_end(last_month)),
        str(last_year): (date(last_year, 1, 1), date(last_year, 12, 31)),
        "30 days": (today - 29 * DAY, today),
        "90 days": (today - 89 * DAY, today),
        "365 days": (today - 364 * DAY, today),
    }
    links = []
    for label, (start, end) in ranges.items():
        url = this_page(request, week="", **{"from": str(start), "to": str(end)})
        links.append(Link(label, url, (start, end) == (selection.start, selection.end)))
    return links


def this_page(request: PageRequest, **changes: str) -> str:
    """This page with some parameters changed, or removed where empty, back on its first page."""
    query = request.GET.copy()
    if "label" in changes:
        for name in [name for name in query if name.startswith(LABEL_PREFIX)]:
            del query[name]
    for name, value in {"page": "", **changes}.items():
        query.setlist(name, [value] if value else [])
    return f"?{query.urlencode()}"


@dataclass
class Chip:
    """A filter that is on, and the link that takes it off."""

    name: str
    value: str
    remove_url: str

    @property
    def label(self) -> str:
        if self.name.startswith(LABEL_PREFIX):
            return f"{dimension_named(self.name).label}: {self.value}"
        return _FLAG_LABELS.get((self.name, self.value)) or f"{_LABELS[self.name]}: {self.value}"


def toolbar(request: PageRequest, selection: Selection, shown_elsewhere: set[str]) -> dict[str, Any]:
    """The context of costs/parts/toolbar.html and costs/parts/exports.html."""
    hidden = {"from", "to", *shown_elsewhere}
    # Labels are written anew, as the address may have them in either spelling.
    labels = {"label": ""} | {f"{LABEL_PREFIX}{key}": value for key, value in selection.labels}
    return {
        "selection": selection,
        "presets": _presets(request, selection),
        "chips": [
            Chip(name, value, this_page(request, **labels | {name: ""}))
            for name, value in selection.parameters().items()
            if name not in hidden
        ],
        "is_narrowed": bool(selection.parameters().keys() - {"from", "to"}),
        "export_url": export_url(selection),
        "records_url": records_url(selection),
        "charges_url": charges_url(selection),
    }
