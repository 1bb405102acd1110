"""One child process, with its log."""

import ctypes
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

from gpuplatform.runtime.terminal import CannotStart

LARGEST_LOG_BYTES = 20_000_000
PR_SET_PDEATHSIG = 1


def on_parent_death(signal_number: int) -> Callable[[], object] | None:
    """A `preexec_fn` by which Linux signals the child when its parent is gone, even by `kill -9`."""
    if sys.platform == "linux":
        return partial(ctypes.CDLL(None).prctl, PR_SET_PDEATHSIG, int(signal_number))
    return None


class Account(NamedTuple):
    uid: int
    gid: int


@dataclass
class Service:
    name: str
    command: list[str]
    directory: Path
    log: Path
    environment: dict[str, str]
    stop_signal: signal.Signals = signal.SIGTERM
    stop_seconds: float = 10
    owner: Account | None = None  # Whom it runs as, if not as us.
    descriptors: tuple[int, ...] = ()
    before_start: Callable[[], None] = lambda: None
    process: subprocess.Popen[bytes] = field(init=False)
    started_at: float = field(init=False)

    def start(self) -> None:
        self.before_start()
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command,
                cwd=self.directory,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                user=self.owner.uid if self.owner else None,
                group=self.owner.gid if self.owner else None,
                extra_groups=[] if self.owner else None,
                pass_fds=self.descriptors,
                # Ctrl-C reaches only `up`, which then stops the stores last.
                start_new_session=True,
                preexec_fn=on_parent_death(self.stop_signal),
            )
        self.started_at = time.monotonic()

    @property
    def is_running(self) -> bool:
        return self.process.poll() is None

    def ask_to_stop(self) -> None:
        self.process.send_signal(self.stop_signal)

    def finish(self, asked_at: float) -> None:
        """Wait out the time it has to stop, then end whatever is left of its process group."""
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(max(0, asked_at + self.stop_seconds - time.monotonic()))
        self.kill()

    def kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def failure(self, what_happened: str) -> CannotStart:
        last_lines = "\n".join(self.log.read_text(errors="replace").splitlines()[-15:])
        return CannotStart(f"{what_happened} The end of {self.log}:\n\n{last_lines}")

    def trim_log(self) -> None:
        with suppress(OSError):
            if self.log.stat().st_size > LARGEST_LOG_BYTES:
                # The process keeps its file open for appending, so the file is emptied, not moved.
                shutil.copyfile(self.log, self.log.with_suffix(".log.1"))
                os.truncate(self.log, 0)
