"""The memory in use on a job's fullest GPU. Peaks count, never means: it is a peak that must fit."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

import numpy as np

from jobs.models import Attempt
from reaper.models import DailyUse, ReadingBlock
from reaper.readings.running import gpus_held
from reaper.readings.store import HOUR, MEMORY_RECORD, MIB_PER_STEP
from reaper.rules.rule import MAX_GAP_SECONDS
from reaper.rules.series import Floats

MIB_PER_GIB = 1024
_STEP_SECONDS = 60


class NodeMemory(NamedTuple):
    task_id: int | None
    gpus: int
    times: Floats  # in order
    used_mib: Floats
    size_mib: Floats  # 0 where it is unknown


@dataclass(frozen=True)
class MemoryUse:
    """Its fields are columns of `DailyUse`."""

    peak_memory_mib: float | None = None
    memory_size_mib: float | None = None  # of the GPU that had the peak
    memory_seconds: float = 0  # for which every GPU reported its memory

    @property
    def peak_gib(self) -> float | None:
        return None if self.peak_memory_mib is None else self.peak_memory_mib / MIB_PER_GIB

    @property
    def size_gib(self) -> float | None:
        return None if self.memory_size_mib is None else self.memory_size_mib / MIB_PER_GIB


COLUMNS = list(vars(MemoryUse()))


def load(job_ids: Sequence[int], start: float, end: float) -> dict[int, list[NodeMemory]]:
    """By job, the readings of every hour that the span touches."""
    blocks = ReadingBlock.objects.filter(job__in=job_ids, hour__range=(int(start // HOUR), int(end // HOUR)))
    rows = blocks.exclude(memory=b"").values_list("job", "task", "node", "gpus", "hour", "memory")
    tables: dict[tuple[int, int | None, str, str], list[Floats]] = defaultdict(list)
    for job_id, task, node, gpus, hour, data in rows:
        records = np.frombuffer(data, MEMORY_RECORD).astype(float)
        tables[job_id, task, node, gpus].append(records + np.array([hour * HOUR, 0, 0]))
    nodes: dict[int, list[NodeMemory]] = {pk: [] for pk in job_ids}
    for (job_id, task_id, _, gpus), hours in tables.items():
        table = np.concatenate(hours)
        times, used, size = table[table[:, 0].argsort()].T
        count = len(gpus.split(","))
        nodes[job_id].append(NodeMemory(task_id, count, times, used * MIB_PER_STEP, size * MIB_PER_STEP))
    return nodes


def use_between(
    nodes: Sequence[NodeMemory], attempts: Iterable[Attempt], start: float, end: float
) -> MemoryUse:
    uses = []
    for attempt in attempts:
        own = [node for node in nodes if node.task_id == attempt.task_id]
        since = max(start, attempt.started_at.timestamp())
        until = min(end, attempt.ended_at.timestamp()) if attempt.ended_at else end
        if own and attempt.gpus:
            uses += [_peak(node, since, until) for node in own]
            uses.append(MemoryUse(memory_seconds=_seconds_covered(own, gpus_held(attempt), since, until)))
    return total(uses)


def _peak(node: NodeMemory, since: float, until: float) -> MemoryUse:
    within = np.flatnonzero((node.times >= since) & (node.times <= until))
    if not len(within):
        return MemoryUse()
    fullest = within[node.used_mib[within].argmax()]
    return MemoryUse(float(node.used_mib[fullest]), float(node.size_mib[fullest]) or None)


def _seconds_covered(nodes: Sequence[NodeMemory], gpus: int, since: float, until: float) -> float:
    """A moment counts if each GPU has a reading on either side of it, with no gap between the two."""
    moments = np.arange(since + _STEP_SECONDS / 2, until, _STEP_SECONDS)
    reporting = np.zeros(len(moments))
    for node in nodes:
        gaps = np.diff(node.times, prepend=-np.inf, append=np.inf)
        reporting += node.gpus * (gaps[node.times.searchsorted(moments)] <= MAX_GAP_SECONDS)
    return float(_STEP_SECONDS * (reporting >= gpus).sum())


def total(uses: Sequence[MemoryUse]) -> MemoryUse:
    peaks = [use for use in uses if use.peak_memory_mib is not None]
    highest = max(peaks, key=lambda use: use.peak_memory_mib or 0, default=MemoryUse())
    seconds = sum(use.memory_seconds for use in uses)
    return MemoryUse(highest.peak_memory_mib, highest.memory_size_mib, seconds)


def tallied(job_id: int) -> list[tuple[date, MemoryUse]]:
    """For each day and task that has a peak."""
    days = DailyUse.objects.filter(job=job_id, peak_memory_mib__isnull=False)
    return [(day, MemoryUse(*columns)) for day, *columns in days.values_list("day", *COLUMNS)]
