"""Bubblewrap, which hides the home and the platform's processes from local jobs."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from gpuplatform.runtime.programs import DownloadFailed, cache_directory, from_conda_forge

BUBBLEWRAP = ("bubblewrap", "bubblewrap")  # The arguments of `from_conda_forge`.
TEMPORARY = ("/tmp", "/var/tmp")
GPU_DEVICES = ("nvidia*", "dri", "dxg", "kfd")


def find_bubblewrap() -> str:
    """The path of one that the kernel lets work, or else an empty string."""
    # Ubuntu grants user namespaces to its own copy alone.
    if (system := shutil.which("bwrap")) and _works(system):
        return system
    try:
        program = str(from_conda_forge(*BUBBLEWRAP) / "bwrap")
    except DownloadFailed:
        return ""
    return program if _works(program) else ""


def _works(program: str) -> bool:
    try:
        return (
            subprocess.run([program, *options(), "/bin/sh", "-c", ":"], capture_output=True).returncode == 0
        )
    except OSError:
        return False


def options(hidden: Iterable[Path] = (), writable: Iterable[Path] = ()) -> list[str]:
    """The network is shared, and files are read-only unless they are temporary or named here."""
    words = ["--unshare-user", "--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL"]
    words += ["--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev"]

    def bind(option: str, paths: Iterable[Path | str]) -> None:
        for path in map(os.path.realpath, paths):
            words.extend([option, path, path])

    bind("--dev-bind-try", [device for pattern in GPU_DEVICES for device in Path("/dev").glob(pattern)])
    # The sockets of Docker, systemd and database servers are in /run, and often the resolver's settings.
    words += ["--tmpfs", "/run"]
    bind("--ro-bind-try", ["/etc/resolv.conf"])
    bind("--bind-try", TEMPORARY)
    # The platform's own programs may lie in a temporary folder. A job that changed them would run outside.
    bind("--ro-bind-try", [sys.base_prefix, sys.prefix, Path(__file__).parents[2], cache_directory()])
    if account := _account_folder():
        words += ["--tmpfs", str(account)]  # It holds the keys of clouds, clusters and SSH.
        bind("--ro-bind-try", _programs_in(account))
    for folder in hidden:
        if folder.is_dir():
            words += ["--tmpfs", str(folder.resolve())]
    bind("--bind", writable)
    return words


def _account_folder() -> Path | None:
    try:
        folder = Path.home().resolve()
    except RuntimeError:  # An account in a container may have none.
        return None
    return folder if folder.is_dir() and folder != Path("/") else None


def _programs_in(account: Path) -> list[Path]:
    """Our Python, and each folder on the PATH with what is installed beside it, as by pyenv or conda."""
    on_path = [Path(entry).resolve() for entry in os.get_exec_path() if entry.startswith("/")]
    folders = {Path(sys.base_prefix).resolve(), *on_path, *(folder.parent for folder in on_path)}
    return sorted(folder for folder in folders if account in folder.parents)
