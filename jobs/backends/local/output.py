"""Reading a local job's output from its segments."""

import time
from collections.abc import Generator
from contextlib import suppress
from pathlib import Path

from jobs.backends.base import LogBatch
from jobs.backends.local import supervisor
from jobs.backends.terminal import split_progress

BATCH_BYTES = 1 << 20


def read(folder: Path, position: int, follow: bool) -> Generator[LogBatch, None, None]:
    size = _size(folder)
    while follow or position < size:
        ended = not supervisor.is_alive(folder)
        starts = supervisor.segment_starts(folder)
        start = max((each for each in starts if each <= position), default=None)
        following = min((each for each in starts if each > position), default=None)
        if start is None:
            return
        try:
            with supervisor.segment(folder, start).open("rb") as file:
                file.seek(position - start)
                data = file.read(BATCH_BYTES)
        except FileNotFoundError:  # It has just made way for a newer one.
            continue
        if following and not data:
            note = f"gpuplatform: {following - position:,} bytes of output came too fast to be kept.\n"
            position = following
            yield LogBatch(note, str(position))
            continue
        if len(data) == BATCH_BYTES or not (ended or following):
            data = _whole_lines(data)
        position += len(data)
        text, progress = split_progress(data)
        yield LogBatch(text, str(position), progress)
        if not data:
            if ended or not follow:
                return
            time.sleep(0.2)


def _size(folder: Path) -> int:
    while starts := supervisor.segment_starts(folder):
        with suppress(FileNotFoundError):
            return starts[-1] + supervisor.segment(folder, starts[-1]).stat().st_size
    return 0


def _whole_lines(data: bytes) -> bytes:
    """An unfinished line waits for its rest, or half a secret would slip past the mask."""
    end = max(data.rfind(b"\n"), data.rfind(b"\r", 0, -1)) + 1
    if len(data) == BATCH_BYTES and not end:  # A line longer than a batch is broken at a space.
        end = data.rfind(b" ") + 1 or BATCH_BYTES
    return data[:end]
