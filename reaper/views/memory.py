"""A job's GPU memory, for its panel."""

import numpy as np
from django.utils import timezone

from costs import periods
from jobs.models import Attempt, Job
from reaper.models import ReadingBlock
from reaper.readings import memory, store
from reaper.rules.series import Series
from reaper.views import charts

LONGEST_DAY = 25 * store.HOUR


def peaks_and_use(
    job: Job, attempts: list[Attempt], readings: charts.Readings
) -> tuple[charts.MemoryPeaks | None, memory.MemoryUse]:
    """Where the chart is a summary, it has one peak for each day."""
    start, end = readings.start, readings.end
    if readings.step:
        return _daily_memory(job, start, end)
    nodes = memory.load([job.pk], start, end)[job.pk]
    use = memory.use_between(nodes, attempts, start, end)
    if use.peak_gib is None:
        return None, use
    times, mib = np.concatenate([(node.times, node.used_mib) for node in nodes], axis=1)
    within = (times >= start) & (times <= end)
    return charts.MemoryPeaks(Series.of(times[within], mib[within] / memory.MIB_PER_GIB), use.size_gib), use


def _daily_memory(job: Job, start: float, end: float) -> tuple[charts.MemoryPeaks | None, memory.MemoryUse]:
    days, zone = memory.tallied(job.pk), timezone.get_current_timezone()
    use = memory.total([of_day for _, of_day in days])
    if not days:
        return None, use
    ends = [min(end, periods.midnight(day + periods.DAY, zone).timestamp()) for day, _ in days]
    gib = Series.of(ends, [of_day.peak_gib or 0 for _, of_day in days])
    # A point is dated by its end, so the first day's also needs its beginning.
    first = max(start, periods.midnight(min(day for day, _ in days), zone).timestamp())
    gib = Series.of([first, *gib.times], [gib.values[0], *gib.values])
    return charts.MemoryPeaks(gib, use.size_gib, step=LONGEST_DAY), use


def awaits_tally(job: Job, readings: charts.Readings, use: memory.MemoryUse) -> bool:
    """A large job has ended, and its daily peaks may lack its last minutes."""
    is_summed_up = bool(readings.step and use.peak_gib) and not job.is_live
    return is_summed_up and ReadingBlock.objects.filter(job=job, needs_tally=True).exists()
