"""Reading a local job's output file."""

import time
from collections.abc import Generator
from pathlib import Path

from jobs.backends.base import LogBatch
from jobs.backends.local import supervisor
from jobs.backends.terminal import plain_lines

BATCH_BYTES = 1 << 20


def read(folder: Path, position: int, follow: bool) -> Generator[LogBatch, None, None]:
    try:
        file = (folder / supervisor.OUTPUT).open("rb")
    except FileNotFoundError:
        return
    with file:
        size = file.seek(0, 2)
        while follow or position < size:
            ended = not supervisor.is_alive(folder)
            file.seek(position)
            data = file.read(BATCH_BYTES)
            full = len(data) == BATCH_BYTES
            if full or not ended:
                # An unfinished line waits for its rest, or half a secret would slip past the mask.
                end = max(data.rfind(b"\n"), data.rfind(b"\r", 0, -1)) + 1
                if full and not end:  # A line longer than a batch is broken at a space.
                    end = data.rfind(b" ") + 1 or BATCH_BYTES
                data = data[:end]
            position += len(data)
            yield LogBatch(plain_lines(data), str(position))
            if not data:
                if ended or not follow:
                    return
                time.sleep(0.2)
