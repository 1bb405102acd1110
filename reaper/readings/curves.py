"""Three lines that stand for all of a job's GPUs, so that a large job's chart loads no readings."""

from collections.abc import Iterator
from datetime import date

import numpy as np
from django.db.models import Exists, OuterRef

from costs import periods
from gpuplatform.accounts.models import Organisation
from reaper.models import DailyUse, UsageCurve
from reaper.rules.series import Floats, Gpu, Gpus, Series

FINE, COARSE = 300, 3600  # seconds
LONGEST_FINE = 7 * 86_400
LINES = ("Least used GPU", "Mean of all GPUs", "Most used GPU")
_MISSING = 255


def step_for(seconds: float) -> int:
    return FINE if seconds <= LONGEST_FINE else COARSE


def of_day(job_id: int, day: date, gpus: Gpus, start: float, end: float) -> Iterator[UsageCurve]:
    """One for each step, from the first point that has a reading to the last. A point is three bytes."""
    for step in (FINE, COARSE):
        starts = np.arange(start, end, step)
        use = np.array([gpu.use.mean(starts, (starts + step).clip(max=end)) for gpu in gpus.values()])
        known = np.flatnonzero(~np.isnan(use).all(axis=0))
        if not len(known):
            return
        points = np.full((known[-1] - known[0] + 1, len(LINES)), _MISSING, np.uint8)
        lines = [across(use[:, known], axis=0) for across in (np.nanmin, np.nanmean, np.nanmax)]
        points[known - known[0]] = np.column_stack(lines).round()
        yield UsageCurve(
            job_id=job_id, day=day, step=step, start=int(starts[known[0]]), points=points.tobytes()
        )


def load(job_id: int, start: float, end: float) -> Gpus:
    """The lines, in the shape of GPUs. Each point is dated by its end."""
    step = step_for(end - start)
    curves = UsageCurve.objects.filter(job=job_id, step=step)
    parts: list[Floats] = []  # Each has a column of times, and one for each line.
    for first, data in curves.values_list("start", "points"):
        points = np.frombuffer(data, np.uint8).reshape(-1, len(LINES))
        parts.append(np.column_stack([first + step * np.arange(1.0, len(points) + 1), points]))
    # A day that was tallied without a curve still has its mean.
    days = DailyUse.objects.filter(~Exists(curves.filter(day=OuterRef("day"))), job=job_id)
    zone = Organisation.current().zone
    for day, used, measured in days.values_list("day", "used_gpu_seconds", "measured_gpu_seconds"):
        times = periods.midnight(day, zone).timestamp() + np.arange(step, 86_400 + step, step)
        point = [_MISSING, 100 * used / measured, _MISSING]
        parts.append(np.column_stack([times, np.tile(point, (len(times), 1))]))
    if not parts:
        return {}
    times, *columns = np.concatenate(parts).T
    lines = {}
    for name, values in zip(LINES, columns, strict=True):
        shown = (values != _MISSING) & (times > start) & (times - step < end)
        if shown.any():
            lines[name] = Gpu(Series.of(times[shown].clip(max=end), values[shown]))
    return lines
