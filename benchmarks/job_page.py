"""The job page with all its panels: 256 GPUs for 300 days in 30 attempts, against 8 GPUs for one day."""

import statistics
import time
import tracemalloc
from typing import Any

import time_machine
from django.db import connection
from django.test import Client
from django.urls import reverse

from benchmarks.database import own_server
from benchmarks.targets import Targets
from costs import ledger
from gpuplatform.core import hooks
from jobs.models import Job
from reaper import waste
from reaper.readings import store
from tests.support.fake_backend import spec_text
from tests.support.gpus import T0, at
from tests.support.organisation import make_attempt, make_job, make_organisation

DAY = 1440  # minutes
MIDNIGHT = 15 * 60  # the first after the tests' start
ROUNDS = 9
# The last day's rows are copied to each earlier day.
COPIES = [
    """INSERT INTO reaper_readingblock (job_id, hour, node, gpus, frames, memory, needs_tally)
       SELECT job_id, hour - 24 * back, node, gpus, frames, memory, false FROM reaper_readingblock""",
    """INSERT INTO reaper_usagecurve (job_id, day, step, start, points)
       SELECT job_id, day - back, step, start - 86400 * back, points FROM reaper_usagecurve""",
    """INSERT INTO reaper_dailyuse (job_id, day, measured_gpu_seconds, used_gpu_seconds, idle_gpu_seconds,
                                    unpriced_idle_gpu_seconds, idle_usd, peak_memory_mib, memory_seconds)
       SELECT job_id, day - back, measured_gpu_seconds, used_gpu_seconds, idle_gpu_seconds,
              unpriced_idle_gpu_seconds, idle_usd, peak_memory_mib, memory_seconds FROM reaper_dailyuse""",
]


def add_job(org: Any, nodes: int, days: int, attempts: int) -> Job:
    first, length = MIDNIGHT + DAY - days * DAY, days * DAY // attempts
    spec = spec_text(resources="{accelerators: 'H100:8'}", more=f"num_nodes: {nodes}\n")
    job: Job = make_job(org.engineer, org.ranking, gpus=8 * nodes, started_at=at(first), spec_text=spec)
    for number in range(attempts):
        hours = length / 60 if number < attempts - 1 else None
        make_attempt(job, at(first + number * length), hours=hours, nodes=nodes, usd_per_hour=str(24 * nodes))
    for node in range(nodes):
        use = {str(gpu): 60.0 + gpu + node for gpu in range(8)}
        times = (int(T0) + 60 * minute for minute in range(MIDNIGHT, MIDNIGHT + DAY))
        mib = dict.fromkeys(use, 10_000)
        store.save(store.Frame(job.pk, f"node{node}", second, use, use, None, mib) for second in times)
    waste.tally()
    with connection.cursor() as cursor:
        for copy in COPIES:
            cursor.execute(f"{copy}, generate_series(1, %s) AS back WHERE job_id = %s", [days - 1, job.pk])
        cursor.execute("ANALYZE")
    return job


def open_page(client: Client, job: Job) -> float:
    routes = hooks.panel_routes(panel for app in hooks.installed() for panel in app.job_panels)
    began = time.perf_counter()
    for path in [job.get_absolute_url(), *(reverse(route, args=[job.pk]) for route in routes)]:
        assert client.get(path).status_code == 200, path
    return time.perf_counter() - began


def peak_bytes(client: Client, job: Job) -> int:
    tracemalloc.start()
    open_page(client, job)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def main() -> None:
    with Targets() as targets, own_server(), time_machine.travel(at(MIDNIGHT + DAY - 1), tick=False):
        org = make_organisation()
        jobs = add_job(org, nodes=1, days=1, attempts=1), add_job(org, nodes=32, days=300, attempts=30)
        ledger.post_due()
        client = Client(SERVER_NAME="localhost")
        client.force_login(org.engineer)
        rounds = [[open_page(client, job) for job in jobs] for _ in range(ROUNDS)]
        seconds = [statistics.median(times) for times in zip(*rounds, strict=True)]
        memory = [peak_bytes(client, job) for job in jobs]
        for name, took, peak in zip(("small", "large"), seconds, memory, strict=True):
            print(f"The {name} job: {took * 1000:.0f} ms, {peak / 1e6:.1f} MB")
        targets.at_most("time, against the small job", seconds[1] / seconds[0], 2)
        targets.at_most("memory, against the small job", memory[1] / memory[0], 2)


if __name__ == "__main__":
    main()
