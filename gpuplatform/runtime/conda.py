"""`python conda.py PREFIX CHANNEL SPEC...`: a process apart, which can be timed out."""

import asyncio
import sys
import tempfile
from pathlib import Path

import rattler


async def install(prefix: Path, channel: str, specs: list[str]) -> None:
    with tempfile.TemporaryDirectory(dir=prefix.parent) as downloads:
        records = await rattler.solve(
            [channel],
            specs,
            gateway=rattler.Gateway(cache_dir=Path(downloads, "index")),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=Path(downloads, "packages"), show_progress=False)


if __name__ == "__main__":
    asyncio.run(install(Path(sys.argv[1]), sys.argv[2], sys.argv[3:]))
