"""The two charts of a spend page."""

from collections import defaultdict
from datetime import date
from decimal import Decimal
from itertools import accumulate
from urllib.parse import urlencode

from plotly import graph_objects as go

from costs import periods
from costs.charts import as_text, figure_json
from costs.reports import Spend
from costs.selection import UNATTRIBUTED, Selection
from costs.views.filters import narrowing, records_url

MOST_SERIES = 7
LONGEST_BY_DAY = 120
GREY = "var(--series-8)"
DOLLARS = {"tickprefix": "$", "rangemode": "tozero", "fixedrange": True, "tickformat": ",~g"}


def steps(start: date, end: date) -> tuple[str, dict[str, tuple[date, date]]]:
    """Whether a range is drawn by day or by month, and the days of each step, by its key in a report."""
    if (end - start).days < LONGEST_BY_DAY:
        return "day", {day.isoformat(): (day, day) for day in periods.days(start, end)}
    months = periods.months(start, end)
    return "month", {
        f"{month:%Y-%m}": (max(month, start), min(periods.month_end(month), end)) for month in months
    }


def _time_axis(step: str, count: int) -> dict[str, object]:
    axis: dict[str, object] = {"type": "date", "fixedrange": True, "nticks": 8}
    if count <= 8:  # else Plotly puts ticks on the hours in between
        axis["dtick"] = 86_400_000 if step == "day" else "M1"
    shape = "%-d %b" if step == "day" else "%b %Y"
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
    step, spans = steps(start, end)
    named = keys if len(keys) <= MOST_SERIES else keys[:MOST_SERIES]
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
                "x": list(spans),
                "y": [float(usd[series].get(when, 0)) for when in spans],
                "customdata": [[str(first), str(last)] for first, last in spans.values()],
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
        "xaxis": _time_axis(step, len(spans)),
        "yaxis": DOLLARS,
    }
    return figure_json(go.Figure(bars, layout))


def running_total(
    step: str,
    spans: list[str],
    now: list[Decimal],
    before: list[Decimal],
    forecast: tuple[date, Decimal] | None,
) -> str:
    """Spend so far, against the period before on the same days, and on to the forecast."""

    def line(name: str, x: list[str], y: list[Decimal], **style: object) -> dict[str, object]:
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

    so_far = list(accumulate(now))
    lines = [line("This period", spans, so_far, color="var(--series-1)", width=2.5)]
    if any(before):
        lines.append(line("Period before", spans, list(accumulate(before)), color=GREY, width=1.5))
    if forecast and so_far:
        ahead = [spans[len(so_far) - 1], forecast[0].isoformat()]
        lines.append(line("Forecast", ahead, [so_far[-1], forecast[1]], color="var(--series-1)", dash="dot"))
    axis = _time_axis(step, 31 if forecast else len(spans))
    return figure_json(
        go.Figure(lines, {"hovermode": "x unified", "showlegend": True, "xaxis": axis, "yaxis": DOLLARS})
    )
