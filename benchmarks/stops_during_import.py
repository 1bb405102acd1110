"""How promptly `stop` budgets act on a real stack, at rest and while its worker imports a large file."""

import argparse
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.import_jobs import usage_file
from benchmarks.live_jobs import TEAMS, organisation, start_jobs
from benchmarks.targets import Targets
from tests.support.remote_fake import FakeServer
from tests.support.stack import Stack, wait_until

UPLOAD = """
from pathlib import Path
from costs.imports import uploads
uploads.receive(Path("usage.csv").read_bytes(), "usage.csv", User.objects.get(username="admin"))
"""
CONFIRM = """
from costs.imports import uploads
upload = ImportUpload.objects.get()
uploads.confirm(upload, uploads.version(upload), upload.by)
"""
# Each job's team gets a budget that the job uses up at a known time, and the times are spread evenly.
SET_BUDGETS = """
UPDATE budgets_budget budget SET action = 'stop', usd = attempt.usd_per_hour / 3600
    * extract(epoch FROM now() + (job.id %% {teams} + 1) * %s * interval '1 second' - attempt.started_at)
FROM jobs_job job JOIN jobs_attempt attempt ON attempt.job_id = job.id WHERE job.team_id = budget.team_id
"""
DELAYS = """
SELECT extract(epoch FROM job.stop_requested_at - attempt.started_at)
       - budget.usd / attempt.usd_per_hour * 3600
FROM jobs_job job JOIN jobs_attempt attempt ON attempt.job_id = job.id
JOIN budgets_budget budget USING (team_id) WHERE job.stop_reason = 'budget'
"""
LEDGER_WAITS = """
SELECT extract(epoch FROM clock_timestamp() - waitstart) FROM pg_locks WHERE waitstart IS NOT NULL
"""


def upload_is(stack: Stack, state: str) -> bool:
    return stack.sql("SELECT state FROM costs_importupload") == [(state,)]


def longest_lock_wait(stack: Stack) -> float:
    """Until the import is done."""
    began, longest = time.monotonic(), 0.0
    while upload_is(stack, "importing"):
        longest = max([longest, *(float(seconds) for (seconds,) in stack.sql(LEDGER_WAITS))])
        time.sleep(0.25)
    print(f"The import took {time.monotonic() - began:.0f} s", flush=True)
    return longest


def delays(rows: int, spread_seconds: float) -> list[float]:
    """For each job, the seconds from its budget's last dollar to its stop."""
    with (
        FakeServer() as server,
        Stack(env={**server.env, "GPUPLATFORM_BUDGET_GRACE_SECONDS": "0"}) as stack,
        ThreadPoolExecutor() as pool,
    ):
        stack.apply(organisation([f"eng{number}" for number in range(TEAMS)]))
        stack.apply("{tier: scale, clusters: [{name: local, usd_per_gpu_hour: {H100: '3600'}}]}")
        start_jobs(stack, server, TEAMS)
        if rows:
            (stack.directory / "usage.csv").write_bytes(usage_file(rows).replace(b",team", b",past"))
            stack.python(UPLOAD)
            wait_until(lambda: upload_is(stack, "ready"), "the preview", timeout=900, interval=1)
            stack.python(CONFIRM)
            waited = pool.submit(longest_lock_wait, stack)
        stack.sql(SET_BUDGETS.format(teams=TEAMS), [spread_seconds / TEAMS])
        wait_until(lambda: len(stack.sql(DELAYS)) == TEAMS, "the stops", timeout=900, interval=1)
        if rows:
            print(f"Meanwhile, the longest wait for any lock was {waited.result():.1f} s")
            assert upload_is(stack, "imported"), stack.logs()
        return sorted(float(seconds) for (seconds,) in stack.sql(DELAYS))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=200_000)
    parser.add_argument("--seconds", type=int, default=130, help="Spread the budgets' ends over so long.")
    options = parser.parse_args()
    with Targets() as targets:
        at_rest, importing = (delays(rows, options.seconds) for rows in (0, options.rows))
        for name, seconds in (("At rest", at_rest), ("During the import", importing)):
            print(f"{name}: a mean of {statistics.mean(seconds):.1f} s, and at most {seconds[-1]:.1f} s")
        # The loops' intervals make a single delay anything from 0 to 25 seconds.
        targets.at_most(
            "mean delay against that at rest", statistics.mean(importing) / statistics.mean(at_rest), 1.5
        )
        targets.at_most("longest delay, seconds", importing[-1], 30)


if __name__ == "__main__":
    main()
