"""Whole sweeps of jobs with 8 GPUs each, on real PostgreSQL and Prometheus, and the trial of a rule."""

import argparse
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import time_machine
from django.conf import settings
from django.db import connection
from django.test import override_settings

from benchmarks.database import own_server
from benchmarks.targets import Targets
from jobs.catalog.models import Cluster
from jobs.models import Attempt, Job
from jobs.states import State
from reaper import waste
from reaper.models import Watch
from reaper.readings import dcgm, store
from reaper.replay.trial import try_rules
from reaper.team_rules import TeamRules
from tests.support.gpus import START, T0, at, sweep_at
from tests.support.organisation import make_organisation
from tests.support.prometheus import dcgm_labels, load_history, prometheus

GPUS = 8
STORED_MINUTES = 119  # so that each window touches two full hours, which is the most
SWEEPS = range(STORED_MINUTES, STORED_MINUTES + 5)
SCRAPE_SECONDS = 30
WEEK_HOURS = 168


def use_of(number: int) -> int:
    """One job in twenty is idle."""
    return 2 if number % 20 == 0 else 60 + number % 35


def series_of(count: int) -> Iterator[Any]:
    seconds = range(int(T0) + (SWEEPS.start - 2) * 60, int(T0) + SWEEPS.stop * 60, SCRAPE_SECONDS)
    for number in range(count):
        use = use_of(number)
        for metric, value in zip(dcgm.METRICS, (use, use / 110, 70 + use * 6, 30_000, 51_000), strict=True):
            samples = [(second, value) for second in seconds]
            for gpu in range(GPUS):
                yield metric, dcgm_labels(f"job-{number}-head", gpu, host=f"node-{number}"), samples


def add_jobs(org: Any, count: int) -> None:
    with connection.cursor() as cursor:
        cursor.execute("TRUNCATE jobs_job CASCADE")
    owner = {"user": org.engineer, "team": org.search, "cost_owner": org.ranking}
    jobs = Job.objects.bulk_create(
        Job(name="train", name_on_cloud=f"job-{number}", state=State.RUNNING, gpus=GPUS, **owner)
        for number in range(count)
    )
    Attempt.objects.bulk_create(
        Attempt(job=job, number=1, cluster="prod", gpus=GPUS, usd_per_hour=24, started_at=START)
        for job in jobs
    )
    Watch.objects.bulk_create(Watch(job=job, read_until=at(STORED_MINUTES - 1.5)) for job in jobs)
    for number, job in enumerate(jobs):
        use = dict.fromkeys(map(str, range(GPUS)), use_of(number))
        minutes = range(STORED_MINUTES - 1)
        store.save(store.Frame(job.pk, f"head node-{number}", int(T0) + 60 * m, use, use) for m in minutes)
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE")


def time_sweeps(org: Any, count: int, folder: Path) -> list[float]:
    """Each reads a minute from Prometheus, stores it and judges every job. The first also warns."""
    add_jobs(org, count)
    folder.mkdir()
    load_history(folder, list(series_of(count)))
    seconds = []
    with prometheus(folder) as url, override_settings(PROMETHEUS_URL=url):
        for minute in SWEEPS:
            began = time.perf_counter()
            sweep_at(minute)
            seconds.append(time.perf_counter() - began)
    idle = sum(use_of(number) < 20 for number in range(count))
    assert Watch.objects.filter(condition="idle", warned_at__isnull=False).count() == idle
    assert Watch.objects.filter(condition="busy", read_until__gt=at(SWEEPS[-2])).count() == count - idle
    print(f"{count:,} jobs: " + ", ".join(f"{one:.2f} s" for one in seconds), flush=True)
    return seconds


def time_a_week(count: int) -> None:
    with time_machine.travel(at(SWEEPS.stop), tick=False):
        began = time.perf_counter()
        waste.tally()
        print(f"Tallying two hours of waste: {time.perf_counter() - began:.1f} s")
        with connection.cursor() as cursor:
            cursor.execute(
                """
                INSERT INTO reaper_readingblock (job_id, hour, node, gpus, frames, needs_tally)
                SELECT job_id, hour - back, node, gpus, frames, false
                FROM reaper_readingblock, generate_series(1, %s) AS back WHERE hour = %s
                """,
                [WEEK_HOURS - 2, int(T0) // store.HOUR],
            )
            cursor.execute("SELECT pg_total_relation_size('reaper_readingblock')")
            print(f"A week of {count:,} jobs: {cursor.fetchone()[0] / 1e6:,.0f} MB")
        Attempt.objects.update(started_at=at(-60 * (WEEK_HOURS - 2)))
        began = time.perf_counter()
        stops = len(try_rules(TeamRules.saved()).stops)
        print(f"Trying a rule on it: {time.perf_counter() - began:.1f} s, {stops} stops")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=2000, help="it is compared with a tenth as many")
    parser.add_argument("--week", action="store_true", help="also store a week of readings, and try a rule")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, Targets() as targets:
        folder = Path(scratch)
        with own_server():
            org = make_organisation()
            Cluster.objects.create(name="prod", infra="k8s/prod")
            few = time_sweeps(org, options.jobs // 10, folder / "few")
            many = time_sweeps(org, options.jobs, folder / "many")
            targets.at_most("slowest sweep, seconds", max(many), settings.LOOPS["reaper.tasks.sweep"] / 10)
            targets.at_most(
                "median, against a tenth of the jobs", statistics.median(many) / statistics.median(few), 12
            )
            if options.week:
                time_a_week(options.jobs)


if __name__ == "__main__":
    main()
