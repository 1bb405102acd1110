"""SkyPilot's names for the GPUs that drivers and Slurm name at length."""

import re

from jobs.catalog.suggestions import COMMON_GPUS

_KNOWN = {name.upper().replace("-", ""): name for name in (*COMMON_GPUS, "RTX6000-Ada")}
_NO_PART_OF_THE_NAME = re.compile(
    r"NVIDIA|TESLA|GEFORCE|QUADRO|AMD|INSTINCT|GENERATION|BLACKWELL|SERVER|EDITION|PCIE|SXM\d?|HBM\dE?"
)
_MEMORY = re.compile(r"(\d+)GB?")
# Only in these models does the memory tell two cards apart.
_LARGER = {("A100", "80"): "A100-80GB", ("V100", "32"): "V100-32GB"}


def skypilot_name(written: str) -> str:
    """A name with any word that is not understood stays as it is: `a100_1g.5gb` is no whole A100."""
    words = re.findall(r"[^\s_-]+", written.upper())
    if known := _KNOWN.get("".join(words)):
        return known
    sizes = [match[1] for match in map(_MEMORY.fullmatch, words) if match]
    model = "".join(
        word for word in words if not (_NO_PART_OF_THE_NAME.fullmatch(word) or _MEMORY.fullmatch(word))
    )
    name = _KNOWN.get(re.sub(r"^RTX(?=A\d)", "", model))
    if name is None or len(sizes) > 1:
        return written
    return _LARGER.get((name, "".join(sizes)), name)
