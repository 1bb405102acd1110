"""The fault run: see tests/faults/."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.targets import Targets
from gpuplatform.runtime.sandbox import find_bubblewrap
from tests.faults import scenario
from tests.faults.faults import DISK_BYTES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=1000)
    parser.add_argument("--jobs", type=int, default=500)
    parser.add_argument("--seed", type=int, default=7)
    parser.add_argument("--moves", action="store_true", help="leave some jobs without machines at first")
    parser.add_argument("--disk", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.disk is None:
        sys.exit(run_on_a_small_disk())

    result = scenario.run(options.faults, options.jobs, options.seed, options.disk, options.moves)
    print("Faults:", "; ".join(f"{name} × {count}" for name, count in result.faults.items()))
    print(f"Jobs that ended before the last fault: {result.ended_before_calm}")
    with Targets() as targets:
        targets.at_least("faults", result.faults.total(), options.faults)
        for name, (figure, wanted) in result.figures.items():
            targets.check(name, figure, figure == wanted, wanted)


def run_on_a_small_disk() -> int:
    """Start again with temporary files on a filesystem that exists only in the run's mount namespace."""
    bubblewrap = find_bubblewrap() or sys.exit("The fault run needs bubblewrap and user namespaces.")
    with tempfile.TemporaryDirectory(prefix="disk-") as disk:
        command = [bubblewrap, "--die-with-parent", "--dev-bind", "/", "/"]
        command += ["--unshare-pid", "--proc", "/proc"]  # No process outlives a run that is interrupted.
        command += ["--size", str(DISK_BYTES), "--tmpfs", disk]
        command += [sys.executable, "-m", "benchmarks.faults", *sys.argv[1:], f"--disk={disk}"]
        return subprocess.run(command, env=os.environ | {"TMPDIR": disk}).returncode


if __name__ == "__main__":
    main()
