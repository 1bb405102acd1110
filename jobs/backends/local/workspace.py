"""A local job's folder and environment, laid out as SkyPilot would lay out a node."""

import os
import posixpath
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from django.conf import settings

from gpuplatform.runtime import sandbox
from gpuplatform.runtime.home import socket_links
from jobs.backends.local.supervisor import OUTPUT, WORKDIR

# The server's keys and database address are not among these.
_INHERITED = ("LANG", "LC_ALL", "TZ", "USER", "SSL_CERT_FILE", "SSL_CERT_DIR")


def prepare(folder: Path, task: Mapping[str, Any]) -> dict[str, str]:
    """Write the scripts and the uploaded files, and return the job's environment."""
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    workdir = folder / WORKDIR
    workdir.mkdir(parents=True, exist_ok=True)
    for step in ("setup", "run"):
        (folder / f"{step}.sh").write_text(task.get(step) or "", encoding="utf-8")
    if task.get("workdir"):
        _copy(Path(task["workdir"]), workdir)
    notes = [_mount(folder, path, source) for path, source in (task.get("file_mounts") or {}).items()]
    with (folder / OUTPUT).open("a", encoding="utf-8") as output:
        output.writelines(f"gpuplatform: {note}\n" for note in notes if note)
    return {
        **{name: os.environ[name] for name in _INHERITED if name in os.environ},
        "PATH": _path_without_our_environment(),
        "HOME": str(workdir.parent),
        "PYTHONUNBUFFERED": "1",
        "SKYPILOT_TASK_ID": folder.name,
        "SKYPILOT_NUM_NODES": "1",
        "SKYPILOT_NODE_RANK": "0",
        "SKYPILOT_NODE_IPS": "127.0.0.1",
        "SKYPILOT_NUM_GPUS_PER_NODE": "0",
        **task.get("envs", {}),
        **task.get("secrets", {}),
    }


def sandbox_options(folder: Path) -> list[str]:
    """Of the platform's home, a job sees its own files and the shared caches, but not its status."""
    home = Path(settings.GPUPLATFORM_HOME)
    own = [(folder / WORKDIR).parent, folder / "root", home / "caches"]
    for directory in own:
        directory.mkdir(exist_ok=True)
    hidden = [home / "stores", home / "local", home]  # Each may be a link to another disk.
    scripts = [folder / f"{step}.sh" for step in ("setup", "run")]
    return sandbox.options([*hidden, socket_links()], writable=[*own, *scripts])


def _mount(folder: Path, path: str, mount: str | Mapping[str, Any]) -> str | None:
    """Put uploaded files in place. Returns what the log should say where that is not as the spec asks."""
    source = mount if isinstance(mount, str) else mount.get("source")
    if not isinstance(source, str) or "://" in source:
        return f"the local runner mounts no bucket, so {path} is missing."
    bases = {"/": folder / "root", "~": (folder / WORKDIR).parent}
    base = bases.get(path[:1], folder / WORKDIR)
    # Normalised as an absolute path, it cannot climb out of its base.
    target = base / posixpath.normpath("/" + path.lstrip("~/")).lstrip("/")
    _copy(Path(source), target)
    if path.startswith("/"):
        return f"the local runner cannot write to {path}; its files are in {target}."
    return None


def _copy(source: Path, target: Path) -> None:
    if source.is_dir():
        shutil.copytree(source, target, dirs_exist_ok=True)
    else:
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, target)


def _path_without_our_environment() -> str:
    """A job's `pip install` must not land in the platform's own virtual environment."""
    ours = str(Path(sys.prefix) / "bin") if sys.prefix != sys.base_prefix else None
    return os.pathsep.join(part for part in os.get_exec_path() if part != ours)
