"""Import of a year of 200 teams' jobs, from the file's bytes to the committed ledger, at two sizes."""

import argparse
from datetime import UTC, datetime, timedelta
from functools import partial
from random import Random

from benchmarks.database import own_server, run, seconds, use_new
from benchmarks.targets import Targets
from costs.imports.importing import import_jobs
from gpuplatform.accounts.changes.tier import change_tier
from gpuplatform.demo.prices import add_prices

HEADER = (
    "job_id,name,user,cost_owner,provider,instance_type,zone,spot,accelerator,gpus,start,end,usd_per_hour"
)
# Each with its rate. An empty one is looked up.
MACHINES = [
    ("aws,p5.48xlarge,us-east-1a,true,H100,16", ""),
    ("aws,g6.xlarge,us-west-2b,false,L4,1", "0.80"),
    ("gcp,a2-highgpu-4g,us-central1-a,false,A100,4", "14.69"),
    ("onprem,,,false,H100,8", "16.00"),
]


def usage_file(rows: int) -> bytes:
    """In no order. One job in ten has a second attempt."""
    random, lines, now = Random(1), [HEADER], datetime.now(UTC)
    while len(lines) <= rows:
        team, start = random.randrange(200), now - timedelta(days=random.uniform(2, 360))
        job = f"{len(lines)},train-{len(lines)},eng{team * 5 + random.randrange(5)},team{team}/research"
        machines, rate = random.choice(MACHINES)
        for _ in range(1 + (random.random() < 0.1)):
            end = start + timedelta(hours=random.uniform(0.1, 6))
            lines.append(f"{job},{machines},{start:%Y-%m-%dT%H:%M:%SZ},{end:%Y-%m-%dT%H:%M:%SZ},{rate}")
            start = end + timedelta(minutes=5)
    return "\n".join(lines[: rows + 1]).encode()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=200_000, help="the larger size")
    options = parser.parse_args()
    with Targets() as targets, own_server():
        times = []
        for rows in (options.rows // 10, options.rows):
            use_new(f"rows_{rows}")
            change_tier("scale", None)
            add_prices()
            times.append(seconds(partial(import_jobs, usage_file(rows))))
            assert run("SELECT count(DISTINCT attempt_id) FROM costs_entry WHERE priced") == [(rows,)]
            print(f"{rows:,} rows took {times[-1]:.1f} s")
        targets.at_most("time for ten times the rows", times[1] / times[0], 12)


if __name__ == "__main__":
    main()
