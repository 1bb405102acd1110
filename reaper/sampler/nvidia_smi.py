"""Reads what `nvidia-smi --query-gpu=FIELDS --format=csv,noheader,nounits` prints, run several times."""

import re
from collections import defaultdict
from dataclasses import dataclass

FIELDS = ("index", "uuid", "utilization.gpu", "power.draw", "power.limit")
MAX_GPUS = 64
# A value that the GPU cannot give is words, such as [N/A] or [Not Supported].
_NUMBER = re.compile(r"(\d{1,5}(?:\.\d{1,6})?)(?: ?[%W])?", re.ASCII)


@dataclass(frozen=True)
class Report:
    """Means by GPU index. A GPU that gave no figure is left out: it is unknown, not idle."""

    use: dict[str, float]
    power: dict[str, float]  # percent of the limit


def parse(output: str, visible: str = "") -> Report:
    """`visible` is a CUDA_VISIBLE_DEVICES, where the machine's other GPUs are not this job's."""
    ours = [name.strip() for name in visible.split(",") if name.strip()]
    use: dict[str, list[float]] = defaultdict(list)
    power: dict[str, list[float]] = defaultdict(list)
    for line in output.splitlines():
        cells = [cell.strip() for cell in line.split(",")]
        if len(cells) != len(FIELDS) or not re.fullmatch(r"\d{1,2}", cells[0], re.ASCII):
            continue
        index, uuid = cells[:2]
        if int(index) >= MAX_GPUS or (ours and index not in ours and uuid not in ours):
            continue
        percent, watts, limit = map(_number, cells[2:])
        if percent is not None and percent <= 100:
            use[index].append(percent)
        if watts is not None and limit:
            power[index].append(100 * watts / limit)
    return Report(_means(use), _means(power))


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
