"""Keeps services running, and leaves none behind."""

import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn, Self

import psutil

from gpuplatform.runtime.home import Home, read_json, write_private_json
from gpuplatform.runtime.service import Service
from gpuplatform.runtime.terminal import CannotStart, say

START_SECONDS = 300
LONGEST_PAUSE_SECONDS = 30
# A service that ran this long was healthy, so its next restart is prompt again.
HEALTHY_SECONDS = 60


class Supervisor:
    """Services stop in groups, the last started first. The caller must have claimed the home."""

    def __init__(self, home: Home) -> None:
        self.home = home
        self.groups: list[list[Service]] = []
        self.pauses: dict[str, float] = {}
        self.restart_at: dict[str, float] = {}
        self.has_unsaved_pids = False

    def __enter__(self) -> Self:
        _end_leftovers(self.home)
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def stop(self) -> None:
        while self.groups:
            running = [service for service in self.groups.pop() if service.name not in self.restart_at]
            asked_at = time.monotonic()
            for service in running:
                service.ask_to_stop()
            for service in running:
                service.finish(asked_at)
        self.home.processes_file.unlink(missing_ok=True)

    @property
    def services(self) -> list[Service]:
        return [service for group in self.groups for service in group]

    def start(self, *services: Service) -> None:
        self.groups.append([])
        for service in services:
            service.start()
            self.groups[-1].append(service)
            self._save_pids()

    def run_to_end(self, service: Service, on_failure: str) -> None:
        self.start(service)
        exit_code = service.process.wait()
        self.groups.pop()
        self._save_pids()
        if exit_code:
            raise service.failure(on_failure)

    def wait_until_ready(self, service: Service, is_ready: Callable[[], bool]) -> None:
        while not is_ready():
            if not service.is_running or time.monotonic() > service.started_at + START_SECONDS:
                raise service.failure(f"The {service.name} process did not start.")
            time.sleep(0.1)

    def watch(self) -> NoReturn:
        while True:
            self.look_after_services()
            time.sleep(0.5)

    def look_after_services(self) -> None:
        for service in self.services:
            service.trim_log()
            if not service.is_running:
                self._restart_after_pause(service)
        if self.has_unsaved_pids:
            with suppress(OSError):  # On a full disk, the next round tries again.
                self._save_pids()
                self.has_unsaved_pids = False

    def _restart_after_pause(self, service: Service) -> None:
        now = time.monotonic()
        if service.name not in self.restart_at:
            service.finish(now)
            last_pause = 0 if now > service.started_at + HEALTHY_SECONDS else self.pauses.get(service.name, 0)
            pause = self.pauses[service.name] = min(last_pause * 2 or 0.5, LONGEST_PAUSE_SECONDS)
            self.restart_at[service.name] = now + pause
            code = service.process.returncode
            cause = f"signal {-code}" if code < 0 else f"exit code {code}"
            say(f"The {service.name} process ended ({cause}) and is being restarted. See {service.log}.")
        elif now >= self.restart_at[service.name]:
            try:
                service.start()
                del self.restart_at[service.name]
                self.has_unsaved_pids = True
            except (OSError, CannotStart) as error:
                self.restart_at[service.name] = now + LONGEST_PAUSE_SECONDS
                say(f"Restarting the {service.name} process: {error}")

    def _save_pids(self) -> None:
        records = {}
        for service in self.services:
            if service.is_running:
                process = psutil.Process(service.process.pid)
                records[service.name] = {
                    "pid": process.pid,
                    "born": _seconds_after_boot(process),
                    "stop_signal": service.stop_signal,
                    "stop_seconds": service.stop_seconds,
                }
        write_private_json(self.home.processes_file, records)


def _seconds_after_boot(process: psutil.Process) -> float:
    """When it started, by a measure that setting the clock does not change."""
    return process.create_time() - psutil.boot_time()


def is_alive_in(pid: int, directory: Path) -> bool:
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        try:
            return Path(process.cwd()).is_relative_to(directory.resolve())
        except psutil.AccessDenied:
            # Root in a container may not look into another user's process, which its own PostgreSQL is.
            return os.geteuid() == 0 and process.name() == "postgres" and process.status() != "zombie"
    return False


def _end_leftovers(home: Home) -> None:
    """End what an `up` that was killed left running."""
    records: dict[str, Any] = {}
    with suppress(ValueError):
        records = read_json(home.processes_file)
    for record in reversed(records.values()):
        pid = record["pid"]
        with suppress(psutil.NoSuchProcess, ProcessLookupError):
            # Another program may have got the same pid since.
            is_ours = abs(_seconds_after_boot(psutil.Process(pid)) - record["born"]) < 2
            if is_ours and is_alive_in(pid, home.path):
                os.kill(pid, record["stop_signal"])
                deadline = time.monotonic() + record["stop_seconds"]
                while is_alive_in(pid, home.path) and time.monotonic() < deadline:
                    time.sleep(0.1)
                os.killpg(pid, signal.SIGKILL)
