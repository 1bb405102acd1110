"""Keeps readings at a few bytes a GPU and minute, in a row for each node and hour that grows."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from django.db import connection

from gpuplatform.core.bulk import batches
from reaper.models import ReadingBlock
from reaper.rules.series import Floats, Gpu, Gpus, Series

HOUR = 3600
_MISSING = 255
_STEPS = 2  # to a percent
_JOBS_AT_ONCE = 50
# A frame's second, and the memory in use and in all on its fullest GPU. A size of 0 is unknown.
MEMORY_RECORD = np.dtype(("<u2", 3))
MIB_PER_STEP = 16
MOST_MIB = 1_000_000


@dataclass(frozen=True)
class Frame:
    """A node's GPUs, averaged since its last frame, by its name for each. Use and power are percent."""

    job_id: int
    node: str
    at: int
    use: Mapping[str, float]
    power: Mapping[str, float]
    task_id: int | None = None
    peak_memory_mib: Mapping[str, float] = field(default_factory=dict)
    memory_size_mib: Mapping[str, float] = field(default_factory=dict)


class _Node(NamedTuple):
    task_id: int | None
    task_name: str
    name: str


def save(frames: Iterable[Frame]) -> None:
    blocks: dict[tuple[int, int | None, int, str, str], bytearray] = defaultdict(bytearray)
    memory: dict[tuple[int, int | None, int, str, str], bytearray] = defaultdict(bytearray)
    for frame in frames:
        names = sorted(frame.use)
        hour, second = divmod(frame.at, HOUR)
        key = frame.job_id, frame.task_id, hour, frame.node, ",".join(names)
        memory[key] += _pack_memory(frame, second)
        block = blocks[key]
        block += second.to_bytes(2, "little")
        block += bytes(_pack(values.get(name)) for values in (frame.use, frame.power) for name in names)
    if not blocks:
        return
    packed = [list(map(bytes, column.values())) for column in (blocks, memory)]
    # The ORM cannot append on conflict, and two reports may arrive at once.
    with connection.cursor() as cursor:
        cursor.execute(
            """
            INSERT INTO reaper_readingblock AS block
                (job_id, task_id, hour, node, gpus, frames, memory, needs_tally)
            SELECT *, true
            FROM unnest(
                %s::bigint[], %s::bigint[], %s::int[], %s::text[], %s::text[], %s::bytea[], %s::bytea[]
            )
            ON CONFLICT ON CONSTRAINT one_block_an_hour
            DO UPDATE SET
                frames = block.frames || excluded.frames,
                memory = block.memory || excluded.memory,
                needs_tally = true
            """,
            [*map(list, zip(*blocks, strict=True)), *packed],
        )


def _pack(percent: float | None) -> int:
    """Rounds up: storing never turns a busy GPU into an idle one."""
    return _MISSING if percent is None else min(_MISSING - 1, math.ceil(round(percent * _STEPS, 6)))


def _pack_memory(frame: Frame, second: int) -> bytes:
    """Nothing unless every GPU gave its memory, as one that did not may be the fullest."""
    peaks = frame.peak_memory_mib
    if not frame.use or not frame.use.keys() <= peaks.keys():
        return b""
    fullest = max(frame.use, key=peaks.__getitem__)
    amounts = peaks[fullest], frame.memory_size_mib.get(fullest, 0)
    steps = [math.ceil(min(mib, MOST_MIB) / MIB_PER_STEP) for mib in amounts]
    return np.array([second, *steps], MEMORY_RECORD.base).tobytes()


def load(job_ids: Sequence[int], start: float, end: float) -> Iterator[tuple[int, Gpus]]:
    """Each job's GPUs, with the readings of every hour that the span touches. Few jobs are held at once."""
    hours = ReadingBlock.objects.filter(hour__range=(int(start // HOUR), int(end // HOUR))).order_by("hour")
    for some in batches(job_ids, _JOBS_AT_ONCE):
        found: dict[int, dict[tuple[_Node, str], list[tuple[int, bytes]]]] = {pk: {} for pk in some}
        rows = hours.filter(job__in=some).values_list(
            "job", "task", "task__name", "node", "gpus", "hour", "frames"
        )
        for job_id, task_id, task_name, node_name, names, hour, frames in rows:
            node = _Node(task_id, task_name or "", node_name)
            found[job_id].setdefault((node, names), []).append((hour, bytes(frames)))
        for job_id, blocks in found.items():
            yield job_id, _unpack(blocks)


def load_one(job_id: int, start: float, end: float) -> Gpus:
    return next(load([job_id], start, end))[1]


def _unpack(blocks: Mapping[tuple[_Node, str], list[tuple[int, bytes]]]) -> Gpus:
    parts: dict[tuple[_Node, str], list[tuple[Floats, Floats, Floats]]] = defaultdict(list)
    for (node, joined), hours in blocks.items():
        names = joined.split(",")
        width = 2 + 2 * len(names)
        table = np.frombuffer(b"".join(frames for _, frames in hours), np.uint8).reshape(-1, width).T
        starts = np.repeat(
            [float(hour * HOUR) for hour, _ in hours], [len(data) // width for _, data in hours]
        )
        times = starts + table[0] + table[1] * 256.0
        percents = np.ascontiguousarray(table[2:]) / _STEPS
        for name, use, power in zip(names, percents, percents[len(names) :], strict=False):
            parts[node, name].append((times, use, power))
    labels = _labels({node for node, _ in parts})
    return {
        f"{labels[node]} GPU {name}".lstrip(): _gpu(parts[node, name], node.task_id)
        for node, name in sorted(parts, key=lambda key: (labels[key[0]], len(key[1]), key[1]))
    }


def _labels(nodes: set[_Node]) -> dict[_Node, str]:
    """What tells a job's nodes apart: the task, and the node's name if its task has several."""
    sizes = Counter(node.task_id for node in nodes)
    return {
        node: f"{node.task_name} {node.name}".strip() if sizes[node.task_id] > 1 else node.task_name
        for node in nodes
    }


def _gpu(parts: list[tuple[Floats, Floats, Floats]], task_id: int | None) -> Gpu:
    times, use, power = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))

    def power_series() -> Series | None:
        known = power != _MISSING / _STEPS
        return Series.of(times[known], power[known]) if known.any() else None

    return Gpu(Series.of(times, use), power_series, task_id)
