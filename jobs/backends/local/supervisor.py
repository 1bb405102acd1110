"""The process that runs one local job and ends all of it. Run as a script, so it imports nothing of ours."""

import ctypes
import fcntl
import json
import os
import runpy
import select
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

LOCK, STATUS, STOP, OUTPUT, WORKDIR = "lock", "status.json", "stop", "output.log", "home/sky_workdir"
GRACE_SECONDS = 5
# The output is kept in segments: the first and the two latest. Each holds more than a stored log's ends do.
SEGMENT_BYTES = 10_000_000
# One shell runs both steps, so that they share a sandbox. It tells its input when the setup has passed.
STEPS = '/bin/bash "$1" </dev/null || exit; echo >&0; exec /bin/bash "$2" </dev/null'
_PR_SET_CHILD_SUBREAPER = 36


def has_started(folder: Path) -> bool:
    return (folder / STATUS).exists()


def is_alive(folder: Path) -> bool:
    try:
        with (folder / LOCK).open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True
    return False


def segment(folder: Path, start: int) -> Path:
    """The file whose first byte is at this position of the whole output."""
    return folder / (f"{OUTPUT}.{start}" if start else OUTPUT)


def segment_starts(folder: Path) -> list[int]:
    return sorted(int(file.name.removeprefix(OUTPUT)[1:] or 0) for file in folder.glob(f"{OUTPUT}*"))


def record_output(folder: Path, pipe: int) -> None:
    """Copy the pipe to the segments. What a full disk refuses is dropped, so that the job goes on."""
    start = 0
    while data := os.read(pipe, 1 << 16):
        with suppress(OSError), segment(folder, start).open("ab") as file:
            # A segment ends with a line if it can, or half a secret would slip past the mask.
            end = data.rfind(b"\n") + 1 or data.rfind(b"\r") + 1
            if file.tell() < SEGMENT_BYTES or (not end and file.tell() < SEGMENT_BYTES * 1.1):
                file.write(data)
                continue
            end = end or data.rfind(b" ") + 1
            file.write(data[:end])
            file.flush()
            for old in segment_starts(folder)[1:-1]:
                segment(folder, old).unlink()
            start += file.tell()
            segment(folder, start).write_bytes(data[end:])


def end_orphans(folder: Path, status: dict[str, Any]) -> None:
    """What can still be found of a job whose supervisor was killed."""
    with suppress(KeyError, psutil.Error, OSError):
        shell = psutil.Process(status["pid"])
        # The pid may have gone to another process since.
        if shell.create_time() == status["pid_started_at"]:
            for process in shell.children(recursive=True):
                with suppress(psutil.Error):
                    process.kill()
            os.killpg(shell.pid, signal.SIGKILL)
    # One that detached itself, as the GPU sampler does, is known only by the home that it inherited.
    home = str((folder / WORKDIR).parent)
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.uids().real == os.getuid() and process.environ().get("HOME") == home:
                process.kill()


class Supervisor:
    def __init__(self, folder: Path, config: dict[str, Any]) -> None:
        self.folder, self.config = folder, config
        self.status: dict[str, Any] = {}
        self.groups: list[int] = []
        self.terminated = False
        up_pid = os.environ.get("GPUPLATFORM_UP_PID")
        self.platform = psutil.Process(int(up_pid)) if up_pid else None

    def report(self, **fields: Any) -> None:
        self.status |= fields
        draft = self.folder / f"{STATUS}.new"
        with draft.open("w") as file:
            json.dump(self.status, file)
            file.flush()
            os.fsync(file.fileno())  # Or a power cut could leave an empty file.
        draft.replace(self.folder / STATUS)

    def run(self) -> None:
        signal.signal(signal.SIGTERM, lambda *_: setattr(self, "terminated", True))
        if sys.platform == "linux":
            # A child that detaches itself becomes ours, not init's, and so is found at the end.
            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        pipe, self.output = os.pipe()
        recorder = threading.Thread(target=record_output, args=(self.folder, pipe), daemon=True)
        recorder.start()
        try:
            ending = self.run_steps()
            # A dev environment stays, whatever became of its run command.
            if self.config["hold"] and ending in (None, "run"):
                self.report(run_exit_code=self.status.pop("exit_code", None))
                ending = self.wait(None)
        finally:
            self.end_everything()
        ended_at = time.time()
        os.close(self.output)
        recorder.join(GRACE_SECONDS)
        self.report(ending=ending or "done", ended_at=ended_at)

    def run_steps(self) -> str | None:
        """Returns how the job ends, or None if both steps succeed."""
        setup_passed, tell = os.pipe()
        shell = self.start_shell(stdin=tell)
        self.groups.append(shell.pid)
        self.report(pid=shell.pid, pid_started_at=psutil.Process(shell.pid).create_time())
        if interruption := self.wait(shell):
            if interruption == "stopped" and self.config.get("grace"):
                self.let_it_save(shell)
            return interruption
        # As a shell reports a signal.
        self.status["exit_code"] = shell.returncode if shell.returncode >= 0 else 128 - shell.returncode
        if shell.returncode == 0:
            return None
        return "run" if select.select([setup_passed], [], [], 0)[0] else "setup"

    def start_shell(self, stdin: int) -> subprocess.Popen[bytes]:
        scripts = [str(self.folder / f"{step}.sh") for step in ("setup", "run")]
        command = ["/bin/bash", "-c", STEPS, "gpuplatform", *scripts]
        environment, descriptors = self.config["environment"], []
        if self.config["bubblewrap"]:
            # Variables such as LD_PRELOAD must act only inside, and secrets stay off the command line.
            options = [*self.config["sandbox_options"], "--chdir", str(self.folder / WORKDIR)]
            for name, value in environment.items():
                options += ["--setenv", name, value]
            descriptors.append(_in_memory(options))
            command = [self.config["bubblewrap"], "--args", str(descriptors[0]), *command]
            environment = {"HOME": str((self.folder / WORKDIR).parent)}
        return subprocess.Popen(
            command,
            cwd=self.folder / WORKDIR,
            env=environment,
            stdin=stdin,
            stdout=self.output,
            stderr=self.output,
            pass_fds=descriptors,
            start_new_session=True,
        )

    def wait(self, shell: subprocess.Popen[bytes] | None) -> str | None:
        while shell is None or shell.poll() is None:
            if (self.folder / STOP).exists():
                return "stopped"
            if not self.carries_on():
                return "shutdown"
            time.sleep(0.1)
        return None

    def carries_on(self) -> bool:
        # If we are killed, this is the last moment known to be billable.
        os.utime(self.folder / STATUS)
        return not self.terminated and not self.platform_is_gone()

    def let_it_save(self, shell: subprocess.Popen[bytes]) -> None:
        terminate = runpy.run_path(str(Path(__file__).parents[1] / "terminate.py"))["terminate"]
        with suppress(psutil.Error, ValueError):
            process = psutil.Process(shell.pid)
            # Bubblewrap's two processes come first, and their end would kill all within.
            for _ in range(2 if self.config["bubblewrap"] else 0):
                process = min(process.children(), key=lambda child: (child.create_time(), child.pid))
            terminate([process], (self.folder / WORKDIR).parent, self.config["grace"], self.carries_on)

    def platform_is_gone(self) -> bool:
        return self.platform is not None and not _is_running(self.platform)

    def end_everything(self) -> None:
        self.signal_all(signal.SIGTERM)
        deadline = time.monotonic() + GRACE_SECONDS
        while any(map(_is_running, psutil.Process().children(recursive=True))):
            if time.monotonic() > deadline:
                self.signal_all(signal.SIGKILL)
            time.sleep(0.05)

    def signal_all(self, number: int) -> None:
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                process.send_signal(number)
        if sys.platform != "linux":
            for group in self.groups:
                with suppress(OSError):
                    os.killpg(group, number)


def _in_memory(options: list[str]) -> int:
    """A descriptor from which bubblewrap reads its options, each ended by a null byte."""
    if any("\0" in option for option in options):
        raise ValueError("A null byte in a variable would begin an option of the job's own choosing.")
    descriptor = os.memfd_create("options")
    os.pwrite(descriptor, b"".join(os.fsencode(option) + b"\0" for option in options), 0)
    return descriptor


def _is_running(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def main(folder: Path) -> None:
    supervisor = Supervisor(folder, json.load(sys.stdin))
    # Held for life, by the fork below. Others only look at it for a moment, unless one runs the job.
    lock = (folder / LOCK).open("a")
    while not has_started(folder):
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(0.02)
            continue
        if not has_started(folder):
            supervisor.report(started_at=time.time(), placement=supervisor.config["placement"])
            if os.fork() == 0:
                supervisor.run()
        return


if __name__ == "__main__":
    main(Path(sys.argv[1]))
