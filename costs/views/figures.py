"""The two charts of a spend page, and that of a committed cluster."""

from collections import defaultdict
from datetime import date
from decimal import Decimal
from itertools import accumulate
from typing import Any
from urllib.parse import urlencode

from django.template.defaultfilters import pluralize
from django.utils import timezone
from plotly import graph_objects as go

from costs import periods
from costs.charges.utilisation import IDLE, UNHELD, UNMEASURED, WORKING, Use
from costs.reports.dimensions import UNATTRIBUTED
from costs.reports.links import filter_for_row, records_url
from costs.reports.selection import Selection
from costs.reports.totals import Breakdown, Spend
from gpuplatform.core.money import dollars
from gpuplatform.web.charts import as_text, figure_json

MAX_SERIES = 7
MAX_DAILY_BARS = 120
ACCENT, GREY = "var(--series-1)", "var(--series-8)"
# The bar of all the others, which has no key, is grey, and the unattributed one is hatched.
MARKERS = {None: {"color": GREY}, UNATTRIBUTED: {"pattern": {"shape": "/"}}}
STATE_MARKERS = {
    WORKING: {"color": ACCENT},
    IDLE: {"color": "var(--series-3)"},
    UNMEASURED: {"color": "var(--series-7)"},
    UNHELD: {"color": GREY, "opacity": 0.3},
}
DOLLARS = {"rangemode": "tozero", "fixedrange": True, "tickformat": "$,.6~f"}


def step_of(start: date, end: date) -> str:
    return "day" if (end - start).days < MAX_DAILY_BARS else "month"


def spans(start: date, end: date, step: str) -> dict[str, tuple[date, date]]:
    """The first and last day of each step, by its key in a report."""
    if step == "day":
        return {day.isoformat(): (day, day) for day in periods.days(start, end)}
    months = periods.months(start, end)
    return {f"{month:%Y-%m}": (max(month, start), min(periods.month_end(month), end)) for month in months}


def _time_axis(step: str, count: int) -> dict[str, object]:
    axis: dict[str, object] = {"type": "date", "fixedrange": True, "nticks": 8}
    if count <= 8:  # else Plotly puts ticks on the hours in between
        axis["dtick"] = 86_400_000 if step == "day" else "M1"
    shape = "%-d %b" if step == "day" else "%b %Y"
    return axis | {"tickformat": shape, "hoverformat": shape}


def _bar_gap(count: int) -> float:
    """Plotly would stretch the only bar of a month's first day over the whole chart."""
    return max(0.2, 1 - 0.15 * count)


def _figure(traces: list[Any], step: str, count: int, **layout: object) -> str:
    layout |= {"showlegend": True, "xaxis": _time_axis(step, count), "yaxis": DOLLARS}
    return figure_json(go.Figure(traces, layout))


def over_time(
    selection: Selection,
    start: date,
    end: date,
    group: str,
    keys: list[str],
    cells: Breakdown,
) -> str:
    """What jobs cost: stacked bars for the first of `keys`, and one for the rest."""
    step = step_of(start, end)
    steps, named = spans(start, end, step), keys[:MAX_SERIES]
    usd: dict[str | None, dict[str, Decimal]] = defaultdict(lambda: defaultdict(Decimal))
    for (when, key), spend in cells.items():
        if spend.jobs_usd:
            usd[key if key in named else None][when] += spend.jobs_usd

    undated = records_url(selection.but(start=None, end=None))
    others = len(keys) - len(named)
    bars = []
    for series in [*named, None] if None in usd else named:
        only = {} if series is None else filter_for_row(group, series)
        bars.append(
            {
                "type": "bar",
                "name": f"{others} other{pluralize(others)}" if series is None else as_text(series[:40]),
                "x": list(steps),
                "y": [float(usd[series].get(when, 0)) for when in steps],
                "customdata": [[str(first), str(last)] for first, last in steps.values()],
                "meta": {} if only is None else {"href": f"{undated}&{urlencode(only)}&from={{0}}&to={{1}}"},
                "marker": MARKERS.get(series, {}),
                "hovertemplate": "%{fullData.name}<br>%{x}: %{y:$,.2f}<extra></extra>",
            }
        )
    return _figure(bars, step, len(steps), barmode="relative", bargap=_bar_gap(len(steps)))


def _line(name: str, x: list[str], y: list[Decimal], **style: object) -> dict[str, object]:
    return {
        "type": "scatter",
        "mode": "lines" if len(y) > 1 else "markers",
        "name": name,
        "x": x[: len(y)],
        "y": [float(usd) for usd in y[: len(x)]],
        "line": style,
        "marker": {"color": style["color"]},
        "hovertemplate": "%{y:$,.2f}",
    }


def running_total(
    start: date, end: date, by_step: dict[str, Spend], before: list[Decimal], month_forecast: Decimal | None
) -> str:
    """Spend so far, against each step of the period before. From the 1st, it goes on to the forecast."""
    today, step = timezone.localdate(), step_of(start, end)
    steps = spans(start, end, step)
    past = [key for key, (first, _) in steps.items() if first <= today or key in by_step]
    so_far = list(accumulate(by_step.get(key, Spend()).jobs_usd for key in past))
    lines = [_line("This period", past, so_far, color=ACCENT, width=2.5)]
    count = len(steps)
    if any(before):
        lines.append(_line("Period before", list(steps), list(accumulate(before)), color=GREY, width=1.5))
    if month_forecast is not None and step == "day" and start == periods.month_of(today):
        last = periods.month_end(today)
        lines.append(
            _line("Forecast", [past[-1], str(last)], [so_far[-1], month_forecast], color=ACCENT, dash="dot")
        )
        count = last.day
    return _figure(lines, step, count, hovermode="x unified")


def cluster_use(days: dict[date, Use]) -> str:
    """Stacked GPU-hours, with their dollars on hover, under a line of what a used one cost."""
    x = [day.isoformat() for day in days]
    traces: list[dict[str, object]] = [
        {
            "type": "bar",
            "name": state,
            "x": x,
            "y": [float(use.gpu_hours[state]) for use in days.values()],
            "customdata": [
                as_text(f", {dollars(use.usd[state])}") if use.usd else "" for use in days.values()
            ],
            "marker": marker,
            "hovertemplate": "%{y:,.1f} GPU-hours%{customdata}",
        }
        for state, marker in STATE_MARKERS.items()
        if any(use.gpu_hours.get(state) for use in days.values())
    ]
    rates = [use.usd_per_used_gpu_hour for use in days.values()]
    traces.append(
        {
            "type": "scatter",
            "mode": "lines+markers",
            "name": "Cost of a used GPU-hour",
            "x": x,
            "y": [None if rate is None else float(rate) for rate in rates],
            "yaxis": "y2",
            "line": {"color": "var(--text)", "width": 1.5},
            "marker": {"size": 4},
            "hovertemplate": "%{y:$,.2f}",
        }
    )
    layout = {
        "barmode": "stack",
        "bargap": _bar_gap(len(x)),
        "hovermode": "x unified",
        "showlegend": True,
        "xaxis": _time_axis("day", len(x)),
        "yaxis": {"fixedrange": True, "ticksuffix": " h"},
        "yaxis2": DOLLARS
        | {"overlaying": "y", "side": "right", "showgrid": False, "tickmode": "auto", "tickformat": "$,.2f"},
    }
    return figure_json(go.Figure(traces, layout))
