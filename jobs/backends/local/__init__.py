"""Runs jobs as processes of this machine. Each has a folder, and a supervisor that outlives the worker."""

import json
import logging
import subprocess
import sys
from collections.abc import Generator, Sequence
from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from shutil import rmtree
from typing import Any

from django.conf import settings
from django.utils import timezone

from jobs.backends import local_runner_allowed
from jobs.backends.base import (
    GRACE_VARIABLE,
    Backend,
    BackendError,
    Launch,
    LaunchRefused,
    LogBatch,
    Lookup,
    NotSent,
    Observation,
    ObservedAttempt,
    Presence,
    Ref,
)
from jobs.backends.local import output, supervisor, workspace
from jobs.catalog.placement import Placement
from jobs.states import State

logger = logging.getLogger(__name__)

_DAMAGED = "Its status file is damaged, so how it ended is not known."
_ENDINGS = {
    "done": (State.SUCCEEDED, ""),
    "stopped": (State.CANCELLED, ""),
    "setup": (State.FAILED, "Its setup failed with exit code {exit_code}."),
    "run": (State.FAILED, "Its run command failed with exit code {exit_code}."),
    "shutdown": (State.FAILED, "It was ended when gpuplatform was shut down, as all local jobs are."),
    "lost": (State.FAILED, "Its process disappeared; the machine may have been restarted."),
}
_HELD_AFTER_FAILURE = "Its run command failed with exit code {run_exit_code}. The environment stays up."


class LocalBackend(Backend):
    label = "the local runner"
    launch_timeout = timedelta(seconds=10)
    poll_interval = timedelta(seconds=1)
    log_interval = timedelta(seconds=2)

    def launch(self, launch: Launch) -> str:
        if not local_runner_allowed():
            raise LaunchRefused(
                "The local runner is off: it works only while the server listens on loopback."
            )
        folder = _folder(launch.ref)
        if supervisor.has_started(folder):
            return launch.ref.name
        try:
            environment = workspace.prepare(folder, launch.task)
            sandbox_options = workspace.sandbox_options(folder)
        except OSError as error:
            raise LaunchRefused(f"Its files could not be put in place: {error.strerror}.") from error
        if timezone.now() > launch.send_by:
            raise NotSent("Preparing took too long.")
        # Secrets go through a pipe, never to the disk.
        config = {
            "environment": environment,
            "bubblewrap": settings.BUBBLEWRAP,
            "sandbox_options": sandbox_options,
            "grace": float(launch.task.get("envs", {}).get(GRACE_VARIABLE, 0)),
            "hold": launch.ref.is_cluster,
            "placement": asdict(launch.placement),
        }
        try:
            subprocess.run(
                [sys.executable, "-I", supervisor.__file__, str(folder)],
                input=json.dumps(config, default=str).encode(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
                timeout=60,
                check=True,
            )
        except (OSError, subprocess.SubprocessError) as error:
            raise BackendError("The supervisor did not start.") from error
        return launch.ref.name

    def find(self, refs: Sequence[Ref]) -> dict[str, Lookup]:
        # A supervisor that starts late runs nothing if another has run, so "absent" is always safe.
        lookups = {ref.name: Lookup(Presence.ABSENT) for ref in refs}
        for ref in refs:
            if supervisor.has_started(_folder(ref)):
                lookups[ref.name] = Lookup(Presence.FOUND, ref.name)
        return lookups

    def observe(self, refs: Sequence[Ref]) -> dict[str, Observation]:
        return {ref.name: _observe(_folder(ref)) for ref in refs}

    def stop(self, ref: Ref) -> None:
        if _folder(ref).is_dir():
            (_folder(ref) / supervisor.STOP).touch()

    def logs(self, ref: Ref, cursor: str, *, follow: bool) -> Generator[LogBatch, None, None]:
        return output.read(_folder(ref), int(cursor or 0), follow)

    def discard(self, ref: Ref) -> None:
        rmtree(_folder(ref), ignore_errors=True)


def working_directory(ref: Ref) -> Path:
    return _folder(ref) / supervisor.WORKDIR


def _folder(ref: Ref) -> Path:
    return Path(settings.GPUPLATFORM_HOME, "local").resolve() / ref.name


def _observe(folder: Path) -> Observation:
    # In this order: a supervisor writes its last status before it lets go of its lock.
    alive = supervisor.is_alive(folder)
    try:
        return _from_status(folder, json.loads((folder / supervisor.STATUS).read_bytes()), alive)
    except FileNotFoundError:
        return Observation(*_ENDINGS["lost"])
    except (ValueError, LookupError, TypeError, ArithmeticError, OSError) as error:
        if alive:  # Its supervisor writes the whole file anew when the job ends.
            return Observation(State.RUNNING)
        logger.error("The status in %s cannot be read: %r", folder, error)
        supervisor.end_orphans(folder, {})
        return Observation(State.FAILED, _DAMAGED, ended_at=_last_seen(folder))


def _last_seen(folder: Path) -> datetime:
    """A running supervisor keeps touching its status file."""
    return datetime.fromtimestamp((folder / supervisor.STATUS).lstat().st_mtime, UTC)


def _from_status(folder: Path, status: dict[str, Any], alive: bool) -> Observation:
    if "ending" not in status:
        if alive:
            detail = _HELD_AFTER_FAILURE.format(**status) if status.get("run_exit_code") else ""
            return Observation(State.RUNNING, detail, attempts=(_attempt(status),))
        supervisor.end_orphans(folder, status)
        status |= {"ending": "lost", "ended_at": _last_seen(folder).timestamp()}
    state, detail = _ENDINGS[status["ending"]]
    attempt = _attempt(status)
    return Observation(
        state, detail.format(**status), status.get("exit_code"), (attempt,), ended_at=attempt.ended_at
    )


def _attempt(status: dict[str, Any]) -> ObservedAttempt:
    placement = status["placement"]
    return ObservedAttempt(
        key="1",
        placement=Placement(**{**placement, "gpus_per_node": Decimal(placement["gpus_per_node"])}),
        started_at=datetime.fromtimestamp(status["started_at"], UTC),
        ended_at=datetime.fromtimestamp(status["ended_at"], UTC) if "ended_at" in status else None,
        estimated=status.get("ending") == "lost",
    )
