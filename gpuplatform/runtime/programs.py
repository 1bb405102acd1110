"""Finds the stores' programs: from conda-forge, installed once for all homes, or else the system's."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from gpuplatform.runtime.terminal import CannotStart, say

POSTGRES_MAJOR = 17
OLDEST_POSTGRES_MAJOR = 15  # the ledger's totals and budgets need UNIQUE NULLS NOT DISTINCT
DOWNLOAD_SECONDS = 900
VALKEY = ("valkey", "valkey-server")  # The arguments of `from_conda_forge`.
# Where Debian, Red Hat and Homebrew keep PostgreSQL's programs, off the PATH.
SYSTEM_POSTGRES = ("usr/lib/postgresql/*/bin", "usr/pgsql-*/bin", "opt/homebrew/opt/postgresql@*/bin")


class DownloadFailed(CannotStart):
    pass


def cache_directory() -> Path:
    if chosen := os.environ.get("GPUPLATFORM_CACHE"):
        return Path(chosen).expanduser().absolute()
    if os.geteuid() == 0:
        # PostgreSQL will run as another user, who cannot read below root's home.
        return Path("/var/cache/gpuplatform")
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "gpuplatform"


def download_command(name: str, *specs: str) -> list[str] | None:
    """The command that makes the cached install called `name`, or None if that is complete."""
    prefix = cache_directory() / name
    if os.access(prefix / ".complete", os.F_OK):
        return None
    channel = os.environ.get("GPUPLATFORM_CONDA_CHANNEL") or "conda-forge"
    return [sys.executable, "-P", str(Path(__file__).with_name("conda.py")), str(prefix), channel, *specs]


def from_conda_forge(name: str, *specs: str) -> Path:
    """The `bin` directory of the cached install called `name`, which is made if there is none."""
    if command := download_command(name, *specs):
        say(f"Installing {name} into {cache_directory()} (once) ...")
        try:
            result = subprocess.run(command, capture_output=True, text=True, timeout=DOWNLOAD_SECONDS)
        except subprocess.TimeoutExpired:
            raise DownloadFailed(f"no answer in {DOWNLOAD_SECONDS // 60} minutes") from None
        if result.returncode:
            raise DownloadFailed((result.stderr.strip() or "the installer failed").splitlines()[-1].strip())
    return cache_directory() / name / "bin"


def major_version(program: str) -> int:
    """Of one of PostgreSQL's programs. It is 0 if the program names none."""
    answer = subprocess.run([program, "--version"], capture_output=True, text=True).stdout
    number = re.search(r"\d+", answer)
    return int(number[0]) if number else 0


def postgres_directory(data_major: int | None) -> Path:
    """Existing data opens only under the major version that made it."""
    major = data_major or POSTGRES_MAJOR
    if major != POSTGRES_MAJOR and major in _system_postgres():
        return _system_postgres()[major]
    try:
        return from_conda_forge(f"postgresql-{major}", f"postgresql {major}.*")
    except DownloadFailed as failure:
        installed = _system_postgres()
        if data_major is None and major not in installed:
            major = max(installed, default=major)
        if major not in installed:
            raise CannotStart(
                f"PostgreSQL {major} could not be downloaded ({failure}). Install it with your system's "
                "package manager, or set DATABASE_URL to a server of your own."
            ) from None
        say(f"The download failed, so PostgreSQL {major} is taken from {installed[major]}.")
        return installed[major]


def _system_postgres() -> dict[int, Path]:
    directories = [found for pattern in SYSTEM_POSTGRES for found in Path("/").glob(pattern)]
    if on_path := shutil.which("initdb"):
        directories.append(Path(on_path).resolve().parent)
    servers = filter(None, (shutil.which("postgres", path=directory) for directory in directories))
    installed = {major_version(server): Path(server).parent for server in servers}
    return {major: directory for major, directory in installed.items() if major >= OLDEST_POSTGRES_MAJOR}


def valkey_program() -> Path:
    try:
        return from_conda_forge(*VALKEY) / "valkey-server"
    except DownloadFailed as failure:
        program = shutil.which("valkey-server") or shutil.which("redis-server")
        if not program:
            raise CannotStart(
                f"Valkey could not be downloaded ({failure}). Install valkey-server or redis-server with "
                "your system's package manager, or set REDIS_URL to a server of your own."
            ) from None
        say(f"The download failed, so {program} is used.")
        return Path(program)
