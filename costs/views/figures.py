"""The two charts of a spend page."""

from collections import defaultdict
from datetime import date
from decimal import Decimal
from itertools import accumulate
from urllib.parse import urlencode

from django.utils import timezone
from plotly import graph_objects as go

from costs import periods
from costs.reports.links import narrowing, records_url
from costs.reports.selection import UNATTRIBUTED, Selection
from costs.reports.totals import Group, Spend
from gpuplatform.web.charts import as_text, figure_json

MOST_SERIES = 7
LONGEST_BY_DAY = 120
ACCENT, GREY = "var(--series-1)", "var(--series-8)"
DOLLARS = {"rangemode": "tozero", "fixedrange": True, "tickformat": "$,.6~f"}


def step_of(start: date, end: date) -> Group:
    return Group.DAY if (end - start).days < LONGEST_BY_DAY else Group.MONTH


def spans(start: date, end: date, step: Group) -> dict[str, tuple[date, date]]:
    """The first and last day of each step, by its key in a report."""
    if step == Group.DAY:
        return {day.isoformat(): (day, day) for day in periods.days(start, end)}
    months = periods.months(start, end)
    return {f"{month:%Y-%m}": (max(month, start), min(periods.month_end(month), end)) for month in months}


def _time_axis(step: Group, count: int) -> dict[str, object]:
    axis: dict[str, object] = {"type": "date", "fixedrange": True, "nticks": 8}
    if count <= 8:  # else Plotly puts ticks on the hours in between
        axis["dtick"] = 86_400_000 if step == Group.DAY else "M1"
    shape = "%-d %b" if step == Group.DAY else "%b %Y"
    return axis | {"tickformat": shape, "hoverformat": shape}


def over_time(
    selection: Selection,
    start: date,
    end: date,
    group: str,
    keys: list[str],
    cells: dict[tuple[str, ...], Spend],
) -> str:
    """Stacked bars for the first of `keys`, and one for the rest. A bar leads to its jobs."""
    step = step_of(start, end)
    steps, named = spans(start, end, step), keys[:MOST_SERIES]
    usd: dict[str | None, dict[str, Decimal]] = defaultdict(lambda: defaultdict(Decimal))
    for (when, key), spend in cells.items():
        usd[key if key in named else None][when] += spend.usd

    undated, bars = records_url(selection.but(start=None, end=None)), []
    for series in [*named, *([None] if None in usd else [])]:
        only = {} if series is None else narrowing(group, series)
        bars.append(
            {
                "type": "bar",
                "name": f"{len(keys) - len(named)} others" if series is None else as_text(series[:40]),
                "x": list(steps),
                "y": [float(usd[series].get(when, 0)) for when in steps],
                "customdata": [[str(first), str(last)] for first, last in steps.values()],
                "meta": {} if only is None else {"href": f"{undated}&{urlencode(only)}&from={{0}}&to={{1}}"},
                "marker": {"color": GREY}
                if series is None
                else {"pattern": {"shape": "/"}}
                if series == UNATTRIBUTED
                else {},
                "hovertemplate": "%{fullData.name}<br>%{x}: %{y:$,.2f}<extra></extra>",
            }
        )
    layout = {
        "barmode": "relative",
        "showlegend": True,
        "xaxis": _time_axis(step, len(steps)),
        "yaxis": DOLLARS,
    }
    return figure_json(go.Figure(bars, layout))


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
    so_far = list(accumulate(by_step.get(key, Spend()).usd for key in past))
    lines, count = [_line("This period", past, so_far, color=ACCENT, width=2.5)], len(steps)
    if any(before):
        lines.append(_line("Period before", list(steps), list(accumulate(before)), color=GREY, width=1.5))
    if month_forecast is not None and step == Group.DAY and start == periods.month_of(today):
        last = periods.month_end(today)
        lines.append(
            _line("Forecast", [past[-1], str(last)], [so_far[-1], month_forecast], color=ACCENT, dash="dot")
        )
        count = last.day
    layout = {
        "hovermode": "x unified",
        "showlegend": True,
        "xaxis": _time_axis(step, count),
        "yaxis": DOLLARS,
    }
    return figure_json(go.Figure(lines, layout))
