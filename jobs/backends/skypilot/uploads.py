"""Packs the submitter's files for the SkyPilot server, which would read any other path from its own disk."""

import copy
import io
import json
import re
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sky.data.data_utils import is_cloud_store_url

from jobs.backends.base import LaunchRefused

VARIABLE = re.compile(r"\$\{?\b([a-zA-Z_][a-zA-Z0-9_]*)\b")


def pack(original: Mapping[str, Any]) -> tuple[dict[str, Any], bytes]:
    """The task with its local paths pointing into a zip file, and that file (empty if there are none)."""
    task = copy.deepcopy(dict(original))
    _refuse_variables(task)
    packed: dict[str, Path] = {}

    def moved(source: Any) -> Any:
        if isinstance(source, list):
            return [moved(item) for item in source]
        if not isinstance(source, str) or is_cloud_store_url(source):
            return source
        path = Path(source)
        if not path.is_absolute() or not path.exists():
            raise LaunchRefused(f"'{path.name}' is not among the job's files.")
        name = f"/uploads/{len(packed)}/{path.name}"
        packed[name] = path
        return name

    if task.get("workdir"):
        task["workdir"] = moved(task["workdir"])
    for target, mount in task.get("file_mounts", {}).items():
        if not isinstance(mount, dict):
            task["file_mounts"][target] = moved(mount)
        elif "source" in mount:
            mount["source"] = moved(mount["source"])
    if not packed:
        return task, b""
    task["file_mounts_mapping"] = {name: name for name in packed}
    return task, _zipped(packed)


def _refuse_variables(task: Mapping[str, Any]) -> None:
    """The server expands them once more, which could turn a checked address into one of its own paths."""
    defined = {*task.get("envs", {}), *task.get("secrets", {})}
    for field in ("workdir", "file_mounts", "volumes"):
        if names := defined.intersection(VARIABLE.findall(json.dumps(task.get(field)))):
            raise LaunchRefused(f"{field} still holds ${min(names)} once expanded. Write its value out.")


def _zipped(packed: Mapping[str, Path]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for name, top in packed.items():
            for path in [top, *sorted(top.rglob("*"))]:
                if path.is_symlink():
                    raise LaunchRefused(f"'{path.name}' is a link. Attach the file itself.")
                archive.write(path, Path(name, path.relative_to(top)))
    return buffer.getvalue()
