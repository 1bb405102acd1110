"""Reads what `nvidia-smi --query-gpu=FIELDS --format=csv,noheader,nounits` prints, run several times."""

import re
from collections import defaultdict
from dataclasses import dataclass

FIELDS = ("index", "uuid", "utilization.gpu", "power.draw", "power.limit", "memory.used", "memory.total")
_FEWEST_FIELDS = 5  # A sampler lasts as long as its job, and may be one that asks for no memory.
MAX_GPUS = 64
# A value that the GPU cannot give is words, such as [N/A] or [Not Supported].
_NUMBER = re.compile(r"(\d{1,6}(?:\.\d{1,6})?)(?: ?(?:%|W|MiB))?", re.ASCII)


@dataclass(frozen=True)
class Report:
    """By GPU index. A GPU that gave no figure is left out: it is unknown, not idle."""

    use: dict[str, float]  # the mean
    power: dict[str, float]  # the mean, in percent of the limit
    peak_memory_mib: dict[str, float]
    memory_size_mib: dict[str, float]


def parse(output: str, visible: str = "") -> Report:
    """`visible` is a CUDA_VISIBLE_DEVICES, where the machine's other GPUs are not this job's."""
    ours = [name.strip() for name in visible.split(",") if name.strip()]
    use: dict[str, list[float]] = defaultdict(list)
    power: dict[str, list[float]] = defaultdict(list)
    peaks: dict[str, float] = {}
    sizes: dict[str, float] = {}
    for line in output.splitlines():
        cells = [cell.strip() for cell in line.split(",")]
        if len(cells) == _FEWEST_FIELDS:
            cells += ["", ""]
        if len(cells) != len(FIELDS) or not re.fullmatch(r"\d{1,2}", cells[0], re.ASCII):
            continue
        index, uuid = cells[:2]
        if int(index) >= MAX_GPUS or (ours and index not in ours and uuid not in ours):
            continue
        percent, watts, limit, used_mib, size_mib = map(_number, cells[2:])
        if percent is not None and percent <= 100:
            use[index].append(percent)
        if watts is not None and limit:
            power[index].append(100 * watts / limit)
        if used_mib is not None:
            peaks[index] = max(used_mib, peaks.get(index, 0))
        if size_mib:
            sizes[index] = size_mib
    return Report(_means(use), _means(power), peaks, sizes)


def _number(cell: str) -> float | None:
    found = _NUMBER.fullmatch(cell)
    return float(found[1]) if found else None


def _means(readings: dict[str, list[float]]) -> dict[str, float]:
    return {gpu: sum(values) / len(values) for gpu, values in readings.items()}


def why_empty(output: str) -> str:
    """In our words: the job wrote the output, and people who may not read its log read this."""
    if "No such file" in output or "not found" in output:
        return "The machine has no nvidia-smi."
    if "N/A" in output or "Not Supported" in output:
        return "nvidia-smi gives no utilisation for these GPUs, as under MIG."
    return "nvidia-smi gives no readings for this job's GPUs."
