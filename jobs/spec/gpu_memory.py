"""Asking for GPUs by their memory, as in `80GB:8` or `nvidia:24GB+`, with SkyPilot's meaning."""

import re
from dataclasses import dataclass

# In GB, as their makers state it.
MEMORY_GB = {
    "A10": 24, "A100": 40, "A10G": 24, "A16": 16, "A30": 24, "A40": 48, "A4000": 16, "A5000": 24,
    "A6000": 48, "A800": 80, "B200": 180, "B300": 288, "GH200": 96, "H100": 80, "H100-MEGA": 80, "H20": 96,
    "H200": 141, "H800": 80, "K80": 12, "L4": 24, "L40": 48, "L40S": 48, "M60": 8, "MI250": 128,
    "MI300X": 192, "P100": 16, "P4": 8, "P40": 24, "RTX3090": 24, "RTX4090": 24, "RTX5090": 32,
    "RTX6000": 24, "RTX6000-ADA": 48, "RTXPRO6000": 96, "T4": 16, "T4G": 16, "V100": 16,
    "A100-80GB": 80, "V100-32GB": 32,
}  # fmt: skip
BY_MEMORY = r"(?:(?i:nvidia|amd):)?[0-9]{1,4}(?i:GB)\+?"
_SIZE_IN_NAME = re.compile(r"[-_]([0-9]{1,4})GB(?![A-Z])")


def memory_gb(gpu: str) -> int | None:
    """None for a GPU that we do not know, unless its name says it, as A100-SXM4-80GB does."""
    in_name = _SIZE_IN_NAME.search(gpu.upper())
    return int(in_name[1]) if in_name else MEMORY_GB.get(gpu.upper())


@dataclass(frozen=True)
class ByMemory:
    gigabytes: int
    or_more: bool
    maker: str  # in lower case; empty for any

    @classmethod
    def parse(cls, name: str) -> "ByMemory | None":
        """None for a GPU's own name."""
        if not re.fullmatch(BY_MEMORY, name):
            return None
        maker, _, size = name.lower().rpartition(":")
        return cls(int(size.partition("gb")[0]), size.endswith("+"), maker)

    def allows(self, gpu: str) -> bool:
        size = memory_gb(gpu)
        maker = "amd" if gpu.upper().startswith("MI") else "nvidia"
        if size is None or self.maker not in ("", maker):
            return False
        return size >= self.gigabytes if self.or_more else size == self.gigabytes
