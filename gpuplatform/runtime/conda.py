"""`python conda.py PREFIX CHANNEL SPEC...` installs packages once. A process of its own can be timed out."""

import asyncio
import fcntl
import os
import shutil
import sys
from pathlib import Path

import rattler


async def install(prefix: Path, channel: str, specs: list[str], downloads: Path) -> None:
    records = await rattler.solve(
        [channel],
        specs,
        gateway=rattler.Gateway(cache_dir=downloads / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=False)


def install_once(prefix: Path, channel: str, specs: list[str]) -> None:
    os.umask(0o022)  # Under root, PostgreSQL runs as another user.
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with Path(f"{prefix}.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / ".complete").exists():
            shutil.rmtree(prefix, ignore_errors=True)  # An interrupted install may have left it.
            asyncio.run(install(prefix, channel, specs, prefix / ".downloads"))
            shutil.rmtree(prefix / ".downloads")
            (prefix / ".complete").touch()


if __name__ == "__main__":
    try:
        install_once(Path(sys.argv[1]), sys.argv[2], sys.argv[3:])
    except OSError as error:
        sys.exit(f"{Path(sys.argv[1]).parent}: {error.strerror}; GPUPLATFORM_CACHE names another")
