"""A job's attempts, utilisation, memory and dollars on one time axis."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

import numpy as np
from django.utils import timezone
from django.utils.text import Truncator
from plotly import graph_objects as go

from gpuplatform.core.money import dollars
from gpuplatform.web.charts import as_text
from jobs import status_text
from jobs.models import Attempt
from reaper.rules.rule import MAX_GAP_SECONDS
from reaper.rules.series import Floats, Gpus, Series

MAX_POINTS = 300
COLOURS = 8  # more GPUs share one, and are told apart by pointing at them
MAX_LINES = 128
SHORTEST_SECONDS = 10  # a shorter axis gets ticks at parts of a second
LANE_LABEL = 14  # characters
TICK_ROOM = 12  # percent: a nearer label would overlap the threshold's
AXIS_TITLE = {"font": {"size": 12}, "standoff": 4}


@dataclass(frozen=True)
class Readings:
    """What a chart draws between two times."""

    gpus: Gpus
    start: float
    end: float
    step: float = 0  # between two points of a summary; 0 for the readings themselves


@dataclass(frozen=True)
class MemoryPeaks:
    gib: Series  # on the fullest GPU
    size_gib: float | None
    step: float = 0  # as for readings


def timeline(
    attempts: Sequence[Attempt],
    readings: Readings,
    memory: MemoryPeaks | None,
    threshold: float,
    marks: dict[str, datetime],
) -> go.Figure:
    now, gpus = timezone.now(), readings.gpus
    end = datetime.fromtimestamp(readings.end, UTC)
    priced = any(attempt.usd_per_hour is not None for attempt in attempts)
    traces = [_attempt_bars(attempts, now)]
    if priced:
        traces.append(_dollars(attempts, now))
    span = readings.start, max(readings.end, readings.start + SHORTEST_SECONDS)
    traces += [_line(name, readings) for name in _drawn(gpus)]

    lanes = len(set(map(_lane, attempts)))
    lanes_from = 1 - min(0.3 if memory else 0.5, lanes * (0.07 if gpus else 0.16))
    floor = 0.0  # The dollars lie below this height.
    if priced:
        floor = 0.3 if gpus else lanes_from - 0.04
    if priced and memory:
        floor = 0.22
    use_from = floor + 0.24 if memory else floor
    layout: dict[str, Any] = {
        "xaxis": {
            "type": "date",
            "range": [_local(moment) for moment in span],
            "anchor": "free",
            "position": 0,
            "ticklabelstandoff": 6,
            "title": {"text": f"Time ({timezone.localtime(end):%Z})", "standoff": 6},
        },
        "yaxis": {"domain": [use_from, max(use_from + 0.01, lanes_from - 0.05)], "visible": bool(gpus)},
        "yaxis2": {
            "domain": [0, max(0.01, floor - 0.08)],
            "tickformat": "$,.6~f",
            "rangemode": "tozero",
            "nticks": 4,
        },
        "yaxis3": {
            "domain": [lanes_from, 1],
            "type": "category",
            "range": [lanes - 0.48, -0.52],
            "showgrid": False,
            "ticksuffix": " ",
        },
        "showlegend": 1 < len(gpus) <= COLOURS,
        "barmode": "overlay",
        "bargap": 0,
        "uniformtext": {"minsize": 11, "mode": "hide"},
        "shapes": [_vertical_line(_local(at.timestamp()), label) for label, at in marks.items()],
    }
    if gpus:
        ticks = sorted({threshold, *(tick for tick in (0, 50, 100) if abs(tick - threshold) > TICK_ROOM)})
        layout["yaxis"] |= {"range": [-3, 103], "tickvals": ticks, "ticktext": [f"{t:g}%" for t in ticks]}
        line = {"color": "var(--line-strong)", "width": 1, "dash": "dash"}
        across = {"type": "line", "xref": "paper", "x0": 0, "x1": 1}
        layout["shapes"].append({**across, "y0": threshold, "y1": threshold, "line": line})
    if memory:
        traces.append(_memory_line(memory, readings))
        layout["yaxis4"] = {"domain": [floor, use_from - 0.07], **_memory_axis(memory)}
        layout["yaxis"]["title"] = {"text": "Use", **AXIS_TITLE}
        layout["yaxis4"]["title"] = {"text": "Memory", **AXIS_TITLE}
    return go.Figure(traces, layout)


def _local(seconds: float) -> str:
    """Plotly knows no time zones."""
    return f"{timezone.localtime(datetime.fromtimestamp(seconds, UTC)):%Y-%m-%d %H:%M:%S}"


def _attempt_bars(attempts: Sequence[Attempt], now: datetime) -> Any:
    """One trace for them all, as Plotly takes milliseconds to check each trace."""
    texts = [as_text(f"{attempt.number}: {status_text.describe_machines(attempt)}") for attempt in attempts]
    lengths = [(attempt.ended_at or now) - attempt.started_at for attempt in attempts]
    return go.Bar(
        yaxis="y3",
        orientation="h",
        y=list(map(_lane, attempts)),
        base=[_local(attempt.started_at.timestamp()) for attempt in attempts],
        x=[max(1, length.total_seconds()) * 1000 for length in lengths],
        text=texts,
        customdata=[_rate(attempt) for attempt in attempts],
        textposition="inside",
        insidetextanchor="start",
        textangle=0,
        textfont={"color": "var(--text)"},
        marker={"color": "var(--accent-soft)", "line": {"color": "var(--accent)", "width": 1}},
        hovertemplate="Attempt %{text}, %{customdata}<extra></extra>",
        showlegend=False,
    )


def _lane(attempt: Attempt) -> str:
    return as_text(Truncator(attempt.task.name).chars(LANE_LABEL)) if attempt.task else "Attempts"


def _rate(attempt: Attempt) -> str:
    return dollars(attempt.usd_per_hour) + ("" if attempt.usd_per_hour is None else " an hour")


def _dollars(attempts: Sequence[Attempt], now: datetime) -> Any:
    rate_changes: dict[datetime, Decimal] = defaultdict(Decimal)
    for attempt in attempts:
        rate_changes[attempt.started_at] += attempt.usd_per_hour or 0
        rate_changes[attempt.ended_at or now] -= attempt.usd_per_hour or 0
    times, totals = [], []
    total, rate, before = Decimal(0), Decimal(0), min(rate_changes)
    for moment, change in sorted(rate_changes.items()):
        total += rate * Decimal((moment - before).total_seconds()) / 3600
        rate, before = rate + change, moment
        times.append(_local(moment.timestamp()))
        totals.append(float(total))
    return go.Scatter(
        yaxis="y2",
        x=times,
        y=totals,
        mode="lines",
        fill="tozeroy",
        fillcolor="var(--good-soft)",
        line={"color": "var(--good)", "width": 1.5},
        hovertemplate="$%{y:,.2f} by %{x}<extra></extra>",
        showlegend=False,
    )


def _drawn(gpus: Gpus) -> list[str]:
    """Of too many, the least and the most used."""
    if len(gpus) <= MAX_LINES:
        return list(gpus)
    by_use = sorted(gpus, key=lambda name: float(gpus[name].use.values.mean()))
    return by_use[: MAX_LINES // 2] + by_use[-MAX_LINES // 2 :]


def _line(name: str, readings: Readings) -> Any:
    gpus = readings.gpus
    times, values = _points(gpus[name].use, readings)
    is_few = len(gpus) <= COLOURS
    return go.Scatter(
        name=as_text(name),
        x=[_local(at) for at in times],
        y=values,
        mode="lines" if len(times) > 10 else "lines+markers",
        line={"width": 1.5, "color": f"var(--series-{list(gpus).index(name) + 1 if is_few else 1})"},
        opacity=1 if is_few else 0.4,
        hovertemplate="%{y:.0f}% at %{x}",
    )


def _points(use: Series, readings: Readings) -> tuple[list[float], list[float | None]]:
    """Averaged, never sampled, down to what a chart can show. None breaks the line at a gap."""
    at, means, step = use.times, use.values, 0.0
    start, end = readings.start, readings.end
    if len(at) > MAX_POINTS:
        edges, step = np.linspace(start, end, MAX_POINTS + 1), (end - start) / MAX_POINTS
        binned = use.mean(edges[:-1], edges[1:])
        at, means = edges[1:][~np.isnan(binned)], binned[~np.isnan(binned)]
    return _with_gaps(at, means, max(MAX_GAP_SECONDS, readings.step) + step)


def _memory_axis(memory: MemoryPeaks) -> dict[str, Any]:
    """Up to the GPU's size, so that what is left over shows."""
    top = max(memory.size_gib or 1, float(memory.gib.values.max()))
    return {"range": [0, top * 1.03], "tickvals": [0, top], "ticktext": ["0", f"{top:.0f} GiB"]}


def _memory_line(memory: MemoryPeaks, readings: Readings) -> Any:
    """Each point is the highest of the readings that it stands for."""
    step = max(1, (readings.end - readings.start) / MAX_POINTS)
    ends = readings.start + np.ceil((memory.gib.times - readings.start) / step) * step
    peaks = Series.of(ends, memory.gib.values)
    times, values = _with_gaps(peaks.times, peaks.values, max(MAX_GAP_SECONDS, memory.step) + step)
    return go.Scatter(
        name="Memory",
        yaxis="y4",
        x=[_local(at) for at in times],
        y=values,
        mode="lines" if len(times) > 10 else "lines+markers",
        line={"width": 1.5, "color": "var(--muted)", "shape": "vh"},
        hovertemplate="%{y:.1f} GiB on the fullest GPU at %{x}",
        showlegend=False,
    )


def _with_gaps(at: Floats, levels: Floats, longest: float) -> tuple[list[float], list[float | None]]:
    times: list[float] = []
    values: list[float | None] = []
    for moment, level in zip(at.tolist(), levels.tolist(), strict=True):
        if times and moment - times[-1] > longest:
            times.append(moment)
            values.append(None)
        times.append(moment)
        values.append(round(level, 1))
    return times, values


def _vertical_line(moment: str, label: str) -> dict[str, Any]:
    return {
        "type": "line",
        "x0": moment,
        "x1": moment,
        "yref": "paper",
        "y0": 0,
        "y1": 0.9,
        "line": {"color": "var(--bad)", "width": 1, "dash": "dot"},
        "label": {"text": label, "textposition": "end", "xanchor": "right", "yanchor": "bottom"},
    }
