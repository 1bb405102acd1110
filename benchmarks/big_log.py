"""A job that prints a gigabyte on the local runner, while someone watches it and loads pages."""

import argparse
import time
from collections.abc import Callable

from benchmarks.targets import Targets
from benchmarks.visitors import Visitor, megabytes, milliseconds, visitors
from tests.support.fake_backend import spec_text
from tests.support.stack import Stack

LINE = "step 123456 loss 0.123456 learning rate 0.0003 tokens per second 45678 gradient norm 1.2345"


def watch(stack: Stack, visitor: Visitor, job_id: int, done: Callable[[], bool]) -> tuple[float, float]:
    """The median time of the list, the job's page and its log, and the most memory in use meanwhile."""
    visitor.seconds, peak = [], 0.0
    while len(visitor.seconds) < 60 or not done():
        for path in ("/jobs/", f"/jobs/{job_id}/", f"/jobs/{job_id}/log/after/0/"):
            visitor.get(path)
        peak = max(peak, megabytes(stack))
        time.sleep(0.2)
    return milliseconds(visitor.seconds, 50), peak


def run_job(stack: Stack, visitor: Visitor, size: int) -> tuple[float, float]:
    run = f"yes {LINE} | head -c {size}; echo; echo the last line, $KEY"
    spec = spec_text(run, owner="platform/general", more="secrets: {KEY: very-secret}\n")
    job_id = stack.api().post("/api/v1/jobs/", json={"spec": spec}).json()["id"]

    def copied() -> bool:
        return stack.sql("SELECT complete FROM jobs_log WHERE job_id = %s", [job_id]) == [(True,)]

    began = time.monotonic()
    figures = watch(stack, visitor, job_id, copied)
    log = visitor.get(f"/jobs/{job_id}/log/")
    if not log.endswith("the last line, <hidden>\n"):
        visitor.errors.append("The log's end is missing.")
    print(f"{size:,} bytes in {time.monotonic() - began:.0f} s, {len(log):,} kept:", end=" ")
    print(f"pages take {figures[0]:.0f} ms, at most {figures[1]:.0f} MB in use")
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bytes", type=int, default=10**9)
    options = parser.parse_args()
    with Targets() as targets, Stack(env={"WEB_CONCURRENCY": "2"}) as stack:
        (visitor,) = visitors(stack, ["admin"])
        usual_ms, usual_mb = run_job(stack, visitor, 10**6)
        flood_ms, flood_mb = run_job(stack, visitor, options.bytes)
        targets.at_most("page time, against a 1 MB log's", flood_ms / usual_ms, 2)
        targets.at_most("extra memory, MB", flood_mb - usual_mb, 150)
        targets.at_most("errors", len(visitor.errors), 0)


if __name__ == "__main__":
    main()
