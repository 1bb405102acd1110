"""From a fresh clone with empty caches to a billed job, beside pip installing the first release's lock.

It clones the last commit, and needs the network and about 3 GB in the temporary directory.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.targets import Targets
from tests.support.needs import ROOT
from tests.support.stack import Stack, wait_until

FIRST_RELEASE = "86b86e9"  # Its requirements.txt holds the development tools too.
SPEC = """\
name: hello
labels: {showback_cost_owner_ref: platform/general}
resources: {accelerators: "H100:1"}
run: sleep 1
"""


def seconds_for_pip(directory: Path) -> float:
    lock = directory / "requirements.txt"
    lock.write_bytes(subprocess.check_output(["git", "show", f"{FIRST_RELEASE}:requirements.txt"], cwd=ROOT))
    subprocess.run([sys.executable, "-m", "venv", directory / "venv"], check=True)
    began = time.monotonic()
    pip = directory / "venv/bin/pip"
    subprocess.run([pip, "install", "--quiet", "--no-cache-dir", "--requirement", lock], check=True)
    return time.monotonic() - began


def seconds_to_a_billed_job(directory: Path) -> float:
    clone = directory / "clone"
    subprocess.run(["git", "clone", "--quiet", ROOT, clone], check=True)
    caches = ("GPUPLATFORM_CACHE", "PIP_CACHE_DIR", "UV_CACHE_DIR", "XDG_CACHE_HOME")
    environment = {name: str(directory / name.lower()) for name in caches}
    stack = Stack(env={**environment, "PYTHONPATH": "", "WEB_CONCURRENCY": ""})
    began = time.monotonic()

    def reached(step: str) -> float:
        print(f"{time.monotonic() - began:6.1f} s  {step}", flush=True)
        return time.monotonic() - began

    try:
        with (stack.directory / "terminal").open("wb") as terminal:
            up = [clone / "scripts/up", "--port", "0"]
            stack.process = subprocess.Popen(up, env=stack.env, stdout=terminal, stderr=terminal)
        for line in ("Starting gpuplatform", "Migrating the database", "gpuplatform is running"):
            wait_until(lambda line=line: line in stack.output or stack.process.poll() is not None, line, 900)
            assert stack.process.poll() is None, stack.logs()
            reached(line)
        stack.url, stack.command = stack.settings["GPUPLATFORM_URL"], [clone / ".venv/bin/gpuplatform"]
        api = stack.api()
        api.post("/api/v1/jobs/", json={"spec": SPEC}).raise_for_status()
        reached("Submitted")

        def is_billed() -> bool:
            records = api.get("/api/v1/costs/records/").json()["results"]
            has_ended = api.get("/api/v1/jobs/1/").json()["state"] == "succeeded"
            return has_ended and any(float(record["total_usd"]) > 0 for record in records)

        wait_until(is_billed, "the job's cost")
        return reached("Succeeded and billed")
    finally:
        stack.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--without-pip", action="store_true", help="leave out the comparison")
    options = parser.parse_args()
    with TemporaryDirectory(prefix="first-run-") as name, Targets() as targets:
        directory = Path(name)
        if os.geteuid() == 0:
            directory.chmod(0o755)  # Under root, PostgreSQL runs from here as another user.
        ours = seconds_to_a_billed_job(directory)
        targets.at_most("Seconds to a billed job", ours, 60)
        if not options.without_pip:
            pips = seconds_for_pip(directory)
            targets.at_most(f"As a share of pip's {pips:.0f} seconds", ours / pips, 0.5)


if __name__ == "__main__":
    main()
