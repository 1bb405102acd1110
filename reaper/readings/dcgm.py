"""From dcgm-exporter's series to our frames."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from reaper.readings.prometheus import RawSeries
from reaper.readings.store import MOST_MIB, Frame

UTILISATION = "DCGM_FI_DEV_GPU_UTIL"  # 0 to 100; absent or 0 under MIG
ENGINE = "DCGM_FI_PROF_GR_ENGINE_ACTIVE"  # 0 to 1
POWER = "DCGM_FI_DEV_POWER_USAGE"  # watts
# In MiB. The exporter's default counters hold no total.
MEMORY_USED = "DCGM_FI_DEV_FB_USED"
MEMORY_FREE = "DCGM_FI_DEV_FB_FREE"
METRICS = (UTILISATION, ENGINE, POWER, MEMORY_USED, MEMORY_FREE)

_POD = re.compile(r"(.+)-(head|worker\d+)")
# Above these, a value is one of DCGM's marks for a missing one.
_HIGHEST = {UTILISATION: 100, ENGINE: 100, POWER: 10_000, MEMORY_USED: MOST_MIB, MEMORY_FREE: MOST_MIB}
# The exporter's default counters hold no power limit. By words of the model's name; the first match counts.
_WATTS = [
    ("H100 PCIE", 350), ("H100 NVL", 400), ("H100", 700), ("H200 NVL", 600), ("H200", 700), ("B200", 1000),
    ("A100 PCIE", 250), ("A100", 400), ("V100 PCIE", 250), ("V100", 300), ("A10G", 300), ("A10", 150),
    ("L40S", 350), ("L40", 300), ("L4", 72), ("T4", 70),
]  # fmt: skip


@dataclass(frozen=True)
class PodOwner:
    job_id: int
    after: float  # earlier samples are stored already, or belong to an earlier Pod of this name
    resolution: int
    accelerator: str
    task_id: int | None = None


@dataclass
class _Bucket:
    at: float = 0
    # The sum and the number of the samples, by metric and GPU.
    sums: dict[str, dict[str, tuple[float, int]]] = field(default_factory=lambda: {m: {} for m in METRICS})
    peak_memory: dict[str, float] = field(default_factory=dict)

    def means(self, metric: str) -> dict[str, float]:
        return {gpu: total / count for gpu, (total, count) in self.sums[metric].items()}

    def memory_sizes(self) -> dict[str, float]:
        used = self.means(MEMORY_USED)
        return {gpu: used[gpu] + free for gpu, free in self.means(MEMORY_FREE).items() if gpu in used}


class _Node:
    """One Pod's samples between two times, in buckets that each become a frame."""

    def __init__(self, job: PodOwner, name: str, start: int, end: int) -> None:
        self.job, self.name, self.start = job, name, start
        self.after = max(start, job.after)
        self.width = (end - start) / max(1, round((end - start) / job.resolution))
        self.buckets: dict[int, _Bucket] = defaultdict(_Bucket)

    def add(self, metric: str, series: RawSeries) -> None:
        labels = series["metric"]
        gpu = (labels.get("gpu") or labels.get("UUID", "")).replace(",", "")[:40]
        if instance := labels.get("GPU_I_ID"):
            if metric == UTILISATION:
                return
            gpu = f"{gpu}/{instance}"
        scale: float | None = 100 if metric == ENGINE else 1
        if metric == POWER:
            scale = _percent_per_watt(labels.get("modelName") or self.job.accelerator)
        if scale is None:
            return
        ceiling = MOST_MIB if metric in (MEMORY_USED, MEMORY_FREE) else 100
        for at, text in series["values"]:
            value = float(text)
            if at > self.after and 0 <= value <= _HIGHEST[metric]:  # false for NaN
                bucket = self.buckets[math.ceil((at - self.start) / self.width)]
                total, count = bucket.sums[metric].get(gpu, (0, 0))
                bucket.sums[metric][gpu] = total + min(ceiling, value * scale), count + 1
                bucket.at = max(bucket.at, at)
                if metric == MEMORY_USED:
                    bucket.peak_memory[gpu] = max(value, bucket.peak_memory.get(gpu, 0))

    def frames(self) -> Iterator[Frame]:
        for _, bucket in sorted(self.buckets.items()):
            if use := _use(bucket):
                at, power = math.ceil(bucket.at), bucket.means(POWER)
                memory = bucket.peak_memory, bucket.memory_sizes()
                yield Frame(self.job.job_id, self.name, at, use, power, self.job.task_id, *memory)


def frames_from(
    answers: Iterable[tuple[str, list[RawSeries]]], wanted: Mapping[str, PodOwner], start: int, end: int
) -> Iterator[Frame]:
    """`wanted` is by the name that a task's Pods begin with."""
    nodes: dict[tuple[str, str], _Node] = {}
    for metric, answer in answers:
        for series in answer:
            labels = series["metric"]
            # Unless Prometheus honours the exporter's labels, `pod` names the exporter itself. With its host,
            # a Pod of the same name elsewhere adds GPUs instead of diluting this one's.
            pod = labels.get("exported_pod") or labels.get("pod", "")
            host = labels.get("Hostname") or labels.get("hostname", "")  # as newer exporters spell it
            key = pod, host
            if key not in nodes:
                parts = _POD.fullmatch(pod)
                job = wanted.get(parts[1]) if parts else None
                if parts and job:
                    nodes[key] = _Node(job, f"{parts[2]} {host}".strip()[:120], start, end)
            if node := nodes.get(key):
                node.add(metric, series)
    for node in nodes.values():
        yield from node.frames()


def _use(bucket: _Bucket) -> dict[str, float]:
    """The busier of the two metrics. A GPU that is split is judged by its instances alone."""
    use = bucket.means(UTILISATION)
    for gpu, active in bucket.means(ENGINE).items():
        use[gpu] = max(active, use.get(gpu, 0))
        if "/" in gpu:
            use.pop(gpu.partition("/")[0], None)
    return use


@lru_cache
def _percent_per_watt(model: str) -> float | None:
    words = set(re.split(r"[^A-Z0-9]+", model.upper()))
    return next((100 / watts for name, watts in _WATTS if words.issuperset(name.split())), None)
