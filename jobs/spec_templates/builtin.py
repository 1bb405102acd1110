"""The templates that come with the platform. A file's first line is a comment that describes it."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

TITLES = {"fine-tune": "Fine-tune", "multi-node": "Multi-node", "notebook": "Notebook", "sweep": "Sweep"}


class Builtin(NamedTuple):
    key: str  # what `?template=` takes
    name: str
    description: str
    spec: str


@cache
def builtin_templates() -> dict[str, Builtin]:
    templates = {}
    for key, title in TITLES.items():
        spec = (Path(__file__).with_name("shipped") / f"{key}.yaml").read_text("utf-8")
        templates[key] = Builtin(key, title, spec.partition("\n")[0].removeprefix("# "), spec)
    return templates
