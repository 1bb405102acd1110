"""What each GPU's readings show over a window."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from reaper.rules.rule import Rule
from reaper.rules.series import DIGITS, Floats, Gpu, Gpus, Series

# A collective that waits for a dead peer spins at full utilisation and draws almost nothing.
HUNG_USE, HUNG_POWER = 95, 30


@dataclass(frozen=True)
class Work:
    """The minutes at or over the threshold, of a GPU that averages under it."""

    share: float  # of the window; 0 if there was none
    has_resumed: bool  # One came after a pause, so they are not just the end of a run.


@dataclass(frozen=True)
class GpuSummary:
    name: str
    readings: int
    longest_gap: float  # between readings, or to an end of the window
    mean: float  # over the window
    latest: float  # over the last minute that has a reading
    power: float | None  # over the window
    latest_power: float | None  # over the same minute as `latest`
    work: Work | None  # None: it is busy, on average over the window or over its last quarter


@dataclass(frozen=True)
class _Coverage:
    """What the times of a GPU's readings say by themselves. The GPUs of a node share it."""

    readings: int
    longest_gap: float
    last_minute: tuple[float, float]
    counted: slice  # the readings that the means rest on
    weights: Floats  # a row each for the window, its last quarter and its last minute


def summarise(gpus: Gpus, start: float, now: float, rule: Rule) -> tuple[GpuSummary, ...]:
    """Of each GPU that has a reading in the window."""
    # The GPUs of a node hold the very same array of times.
    distinct = {id(gpu.use.times): gpu.use for gpu in gpus.values()}
    coverages = {key: _coverage(use, start, now, rule) for key, use in distinct.items()}
    return tuple(
        _summary(name, gpu, coverage, start, now, rule)
        for name, gpu in gpus.items()
        if (coverage := coverages[id(gpu.use.times)])
    )


def _coverage(use: Series, start: float, now: float, rule: Rule) -> _Coverage | None:
    times = use.times_in(start, now)
    if not len(times) or times[-1] == start:
        return None
    last = float(times[-1])
    starts = [start, max(start, last - rule.recent), max(start, last - rule.minute)]
    counted, weights = use.weights(starts, last)
    return _Coverage(len(times), _longest_gap(times, start, now), (starts[-1], last), counted, weights)


def _summary(name: str, gpu: Gpu, coverage: _Coverage, start: float, now: float, rule: Rule) -> GpuSummary:
    mean, recent, latest = coverage.weights.dot(gpu.use.values[coverage.counted]).round(DIGITS).tolist()
    # Power decides nothing in between, and most GPUs are there.
    power = None if latest and rule.threshold <= mean < HUNG_USE else gpu.power()
    return GpuSummary(
        name=name,
        readings=coverage.readings,
        longest_gap=coverage.longest_gap,
        mean=mean,
        latest=latest,
        power=_mean_or_none(power, start, now),
        latest_power=_mean_or_none(power, *coverage.last_minute),
        work=_work(gpu.use, start, now, rule) if max(mean, recent) < rule.threshold else None,
    )


def working_times(use: Series, start: float, end: float, rule: Rule) -> Floats:
    """The readings after `start` that end a minute at or over the threshold. Nothing before it counts."""
    times = use.times_in(start, end)
    times = times[times > start]
    working: Floats = times[use.mean((times - rule.minute).clip(start), times) >= rule.threshold]
    return working


def hung_readings(gpu: Gpu) -> NDArray[np.bool_]:
    """Which of `gpu.use` show full utilisation at idle power. A power of zero is a broken reading."""
    is_full = gpu.use.values >= HUNG_USE
    power = gpu.power() if is_full.any() else None
    if power is None:
        return np.zeros_like(is_full)
    return is_full & np.isin(gpu.use.times, power.times[(power.values > 0) & (power.values < HUNG_POWER)])


def _work(use: Series, start: float, end: float, rule: Rule) -> Work:
    working = working_times(use, start, end, rule)
    if not len(working):
        return Work(0, has_resumed=False)
    times = use.times_in(start, end)
    times = times[times > start]
    is_working = np.isin(times, working)
    share = np.average(is_working, weights=np.diff(times, prepend=start))
    return Work(float(share), has_resumed=bool((is_working[1:] & ~is_working[:-1]).any()))


def _longest_gap(times: Floats, start: float, end: float) -> float:
    return float(max(times[0] - start, end - times[-1], (times[1:] - times[:-1]).max(initial=0)))


def _mean_or_none(series: Series | None, start: float, end: float) -> float | None:
    mean = float(series.mean(start, end)) if series else math.nan
    return None if math.isnan(mean) else mean
