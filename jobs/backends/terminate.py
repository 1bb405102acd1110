"""Sends SIGTERM to a job's `run`, and waits while it saves its work.

The local runner calls `terminate`. SkyPilot runs this text on a job's first machine, with its own Python,
before it takes the machines down. So it imports nothing of ours. `jobs/limits/trap.sh` is the job's side.
"""

from __future__ import annotations

import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import psutil

SHELLS = ("bash", "sh", "dash", "zsh")


def terminate(
    shells: list[psutil.Process], home: Path, seconds: float, may_wait: Callable[[], bool] = lambda: True
) -> None:
    """Only the first call on a machine does anything."""
    flag = home / f".gpuplatform-stop-{socket.gethostname()}"
    try:
        flag.mkdir()
    except FileExistsError:
        return
    except OSError:
        pass  # A full disk must not cost the job its signal.
    deadline = time.monotonic() + seconds

    def wait_for(processes: list[psutil.Process]) -> None:
        while any(map(_is_running, processes)) and time.monotonic() < deadline and may_wait():
            time.sleep(0.1)

    programs = [program for shell in shells for program in _programs_under(shell)]
    for process in [*shells, *programs]:
        with suppress(psutil.Error):
            process.terminate()
    wait_for(programs)
    with suppress(OSError):
        Path(f"{flag}-saved").mkdir()
    wait_for(shells)


def _programs_under(parent: psutil.Process) -> Iterator[psutil.Process]:
    """Not `tee` or forked workers, such as a data loader's: their death would break the one that saves."""
    with suppress(psutil.Error):
        for child in parent.children():
            with suppress(psutil.Error):
                is_worker = child.name() not in SHELLS and child.cmdline() == parent.cmdline()
                if not is_worker and child.name() != "tee":
                    yield child
            yield from _programs_under(child)


def _is_running(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _noted_runs() -> tuple[list[psutil.Process], int]:
    """The shells that trap.sh has noted on this machine, and the job's number of nodes."""
    shells, nodes = [], 1
    with suppress(OSError):
        for line in (Path.home() / f".gpuplatform-run-{socket.gethostname()}").read_text().splitlines():
            with suppress(OSError, psutil.Error, ValueError, IndexError):
                count, pid, *_ = noted = line.split()
                nodes = max(nodes, int(count))
                # By its start, as the pid may have gone to another process since.
                if Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[19] == noted[22]:
                    shells.append(psutil.Process(int(pid)))
    return shells, nodes


def _run_on_every_node(command: list[str], nodes: int) -> None:
    """In the way that SkyPilot itself reaches them."""
    if "SLURM_JOB_ID" in os.environ:
        # Our own step's variables would confine the new one to this node.
        kept = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("SLURM_") or name.startswith("SLURM_CONF")
        }
        step = [f"--jobid={os.environ['SLURM_JOB_ID']}", f"--nodes={nodes}", "--ntasks-per-node=1"]
        subprocess.run(["srun", "--overlap", "--export=ALL", *step, *command], env=kept)
        return
    ray = import_module("ray")
    ray.init(address="auto", _temp_dir="/tmp/ray_skypilot")
    pinned_to = import_module("ray.util.scheduling_strategies").NodeAffinitySchedulingStrategy
    task = ray.remote(num_cpus=0)(lambda words: subprocess.call(words))
    alive = [node["NodeID"] for node in ray.nodes() if node["Alive"]]
    calls = [task.options(scheduling_strategy=pinned_to(node, soft=False)).remote(command) for node in alive]
    ray.wait(calls, num_returns=len(calls))


def main(seconds: str, source: str = "") -> None:
    """Only the first machine is given this file's `source`, to pass on to the others."""
    shells, nodes = _noted_runs()
    command = [sys.executable, "-c", source, seconds]
    others = threading.Thread(target=_run_on_every_node, args=(command, nodes))
    if source and nodes > 1:
        others.start()
    terminate(shells, Path.home(), float(seconds))
    if others.is_alive():
        others.join()


if __name__ == "__main__":
    main(*sys.argv[1:])
