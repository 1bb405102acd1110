"""A posting round for jobs of 256 GPUs and 300 days in 30 attempts, against jobs of 8 GPUs and one day."""

import argparse
import statistics
import tracemalloc
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import time_machine
from django.db.models import Sum

from benchmarks.database import own_server, run, seconds, use, use_new
from benchmarks.targets import Targets
from costs import ledger
from costs.models import CostRecord, DailyTotal, Entry
from jobs.models import Attempt, Job

NOW = datetime(2026, 11, 30, 23, 51, tzinfo=UTC)  # so that the rounds pass the end of a day and a month
ROUNDS, STEP = 9, timedelta(seconds=72)
SIZES = {"small": (8, 1, 1), "large": (256, 300, 30)}  # GPUs, days and attempts


def fill(jobs: int, gpus: int, days: int, attempts: int) -> None:
    made = Job.objects.bulk_create(Job(name="train", state="running") for _ in range(jobs))
    length = timedelta(days=days) / attempts
    Attempt.objects.bulk_create(
        Attempt(
            job=job,
            number=attempts - later,
            provider="aws",
            gpus=gpus,
            usd_per_hour=3 * gpus,
            started_at=NOW - (later + 1) * length,
            ended_at=NOW - later * length if later else None,
        )
        for job in made
        for later in range(attempts)
    )
    ledger.post_due()
    run("ANALYZE")


def peak_bytes() -> int:
    tracemalloc.start()
    ledger.post_due()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def check_total(jobs: int, gpus: int, length: timedelta) -> None:
    expected = jobs * gpus * 3 * Decimal(length // timedelta(seconds=1)) / 3600
    for model in (Entry, DailyTotal, CostRecord):
        assert model.objects.aggregate(usd=Sum("usd"))["usd"] == expected, model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=100, help="of each size")
    jobs = parser.parse_args().jobs
    with Targets() as targets, own_server(), time_machine.travel(NOW + STEP, tick=False) as clock:
        for name, size in SIZES.items():
            use_new(name)
            fill(jobs, *size)
        times, memory = defaultdict(list), {}
        for _ in range(ROUNDS):
            clock.shift(STEP)
            for name in SIZES:  # in turns, so that a busy moment hits both
                use(name)
                run("SELECT 1")
                times[name].append(seconds(ledger.post_due))
        clock.shift(STEP)
        for name, (gpus, days, _) in SIZES.items():
            use(name)
            memory[name] = peak_bytes()
            check_total(jobs, gpus, timedelta(days=days) + (ROUNDS + 2) * STEP)
            median, slowest = statistics.median(times[name]) * 1000, max(times[name]) * 1000
            print(
                f"{jobs} {name} jobs: {median:.0f} ms, at most {slowest:.0f} ms, {memory[name] / 1e6:.1f} MB"
            )
        small, large = (statistics.median(times[name]) for name in SIZES)
        targets.at_most("time, against the small jobs", large / small, 2)
        targets.at_most("memory, against the small jobs", memory["large"] / memory["small"], 2)


if __name__ == "__main__":
    main()
