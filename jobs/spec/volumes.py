"""`volumes`: SkyPilot's volumes by name, each at a path on the job."""

import re
from collections.abc import Collection

from gpuplatform.formats.spelling import shown
from jobs.spec import schema
from jobs.spec.checker import SpecValue
from jobs.spec.model import VolumeMount
from jobs.spec.paths import PathReader

NAME = re.compile(r"[A-Za-z0-9][\w.-]{0,252}", re.ASCII)
_SUB_PATH = re.compile(r"(?!(.*/)?\.\.(/|$))[\w.-][\w./-]*", re.ASCII)


def read_volumes(value: SpecValue, paths: PathReader, taken: Collection[str]) -> dict[str, VolumeMount]:
    """`taken` are the paths of the file mounts."""
    volumes: dict[str, VolumeMount] = {}
    for written, item in value.pairs("/mnt/data: my-volume").items():
        target = paths.target(item, written, has_workdir=False)
        mount = _read_mount(item, paths)
        if target and not target.startswith(("/", "~/")):
            item.report("invalid", f"{shown(written)} is no place for a volume. Start it with / or ~/.")
        elif target in volumes or target in taken:
            item.report("duplicate_key", f"{shown(written)} is mounted twice. Keep one.")
        elif target and mount:
            volumes[target] = mount
            item.lines[f"volumes.{target}"] = item.line
    return volumes


def _read_mount(value: SpecValue, paths: PathReader) -> VolumeMount | None:
    parts = value.known(schema.VOLUME) if value.is_mapping else {"name": value}
    if "name" not in parts:
        value.report("required", f"{value.field} names no volume. Add name: with one of your team's.")
        return None
    name = paths.matching(parts["name"], NAME, "the name of one of your team's volumes")
    what = "a folder in the volume, such as runs/a"
    sub_path = paths.matching(parts["sub_path"], _SUB_PATH, what) if "sub_path" in parts else ""
    return VolumeMount(name, sub_path or "") if name else None
