"""Copies new samples from each Prometheus, in a number of queries that no number of jobs changes."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from django.db import transaction

from gpuplatform.core import clock
from reaper.models import PrometheusServer, Watch
from reaper.prometheus.address import Endpoint
from reaper.readings import dcgm, prometheus, store
from reaper.readings.running import RunningJob

LAG_SECONDS = 20  # a scrape is stored some time after it is dated
SLICE_SECONDS = 300  # bounds the size of one answer
MAX_SLICES = 36  # in one sweep; the next goes on from there
CATCH_UP_SECONDS = 3600  # how far before its window a job is read, after an outage or at first


@dataclass
class Collected:
    """What could not be read, and why."""

    unreadable: dict[int, str] = field(default_factory=dict)  # by job
    outages: dict[str, str] = field(default_factory=dict)  # by site


def collect(running_jobs: Sequence[RunningJob], now: float) -> Collected:
    collected = Collected()
    servers = {row.cluster.name: row for row in PrometheusServer.objects.select_related("cluster")}
    by_endpoint: dict[Endpoint, list[RunningJob]] = defaultdict(list)
    for running in running_jobs:
        if not running.on_kubernetes:
            continue
        server = servers.get(running.site) or PrometheusServer()
        if address := server.address:
            by_endpoint[address].append(running)
        else:
            collected.unreadable[running.job.pk] = f"No Prometheus is set for {running.site}."

    for address, served in by_endpoint.items():
        names = Counter(running.job.name_on_cloud for running in served)
        distinct = []
        for running in served:
            if not running.job.name_on_cloud:
                collected.unreadable[running.job.pk] = "The name of its Pods is not known."
            elif names[running.job.name_on_cloud] > 1:
                collected.unreadable[running.job.pk] = "Another job's Pods have the same name in Prometheus."
            else:
                distinct.append(running)
        try:
            _copy(address, distinct, int(now) - LAG_SECONDS)
        except prometheus.PrometheusError as error:
            for running in served:
                reason = f"The Prometheus of {running.site} {error}."
                collected.unreadable[running.job.pk] = collected.outages[running.site] = reason
    return collected


def _copy(address: Endpoint, running_jobs: Sequence[RunningJob], until: int) -> None:
    wanted = {
        running.job.name_on_cloud: dcgm.PodOwner(
            running.job.pk,
            _unread_since(running, until),
            running.rule.resolution,
            running.attempt.accelerator,
        )
        for running in running_jobs
    }
    first = int(min((job.after for job in wanted.values()), default=until))
    for start in range(first, until, SLICE_SECONDS)[:MAX_SLICES]:
        end = min(until, start + SLICE_SECONDS)
        answers = prometheus.samples_of_each(address, dcgm.METRICS, start, end)
        frames = list(dcgm.frames_from(answers, wanted, start, end))
        with transaction.atomic():
            store.save(frames)
            behind = [job.job_id for job in wanted.values() if job.after < end]
            Watch.objects.filter(pk__in=behind).update(read_until=datetime.fromtimestamp(end, UTC))


def _unread_since(running: RunningJob, until: int) -> float:
    read_until = running.watch.read_until
    return max(
        running.attempt.started_at.timestamp(),
        read_until.timestamp() if read_until and not clock.is_future(read_until) else 0,
        until - running.rule.window - CATCH_UP_SECONDS,
    )
