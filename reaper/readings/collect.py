"""Copies new samples from each Prometheus, in a number of queries that no number of jobs changes."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple

from django.db import transaction

from gpuplatform.core import clock
from jobs.models import Attempt
from reaper.models import PrometheusServer, Watch
from reaper.prometheus.address import Endpoint
from reaper.readings import dcgm, prometheus, store
from reaper.readings.running import RunningJob, site_of

LAG_SECONDS = 20  # a scrape is stored some time after it is dated
SLICE_SECONDS = 300  # bounds the size of one answer
MAX_SLICES = 36  # in one sweep; the next goes on from there
CATCH_UP_SECONDS = 3600  # how far before its window a job is read, after an outage or at first


@dataclass
class Collected:
    """What could not be read, and why."""

    unreadable: dict[int, str] = field(default_factory=dict)  # by attempt
    outages: dict[str, str] = field(default_factory=dict)  # by site


class _Pods(NamedTuple):
    """Those of one task."""

    running: RunningJob
    attempt: Attempt

    @property
    def name(self) -> str:
        return self.attempt.task_or_job.name_on_cloud


def collect(running_jobs: Sequence[RunningJob], now: float) -> Collected:
    collected = Collected()
    servers = {row.cluster.name: row for row in PrometheusServer.objects.select_related("cluster")}
    by_endpoint: dict[Endpoint, list[_Pods]] = defaultdict(list)
    for running in running_jobs:
        for attempt in filter(running.is_on_kubernetes, running.attempts):
            server = servers.get(site_of(attempt)) or PrometheusServer()
            if address := server.address:
                by_endpoint[address].append(_Pods(running, attempt))
            else:
                collected.unreadable[attempt.pk] = f"No Prometheus is set for {site_of(attempt)}."

    for address, served in by_endpoint.items():
        names = Counter(pods.name for pods in served)
        distinct = []
        for pods in served:
            if not pods.name:
                collected.unreadable[pods.attempt.pk] = "The name of its Pods is not known."
            elif names[pods.name] > 1:
                collected.unreadable[pods.attempt.pk] = "Another job's Pods have the same name in Prometheus."
            else:
                distinct.append(pods)
        try:
            _copy(address, distinct, int(now) - LAG_SECONDS)
        except prometheus.PrometheusError as error:
            for _, attempt in served:
                reason = f"The Prometheus of {site_of(attempt)} {error}."
                collected.unreadable[attempt.pk] = collected.outages[site_of(attempt)] = reason
    return collected


def _copy(address: Endpoint, served: Sequence[_Pods], until: int) -> None:
    wanted = {
        pods.name: dcgm.PodOwner(
            pods.attempt.job_id,
            _unread_since(pods, until),
            pods.running.rule.resolution,
            pods.attempt.accelerator,
            pods.attempt.task_id,
        )
        for pods in served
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


def _unread_since(pods: _Pods, until: int) -> float:
    running, attempt = pods
    read_until = running.watch.read_until
    return max(
        attempt.started_at.timestamp(),
        read_until.timestamp() if read_until and not clock.is_future(read_until) else 0,
        until - running.rule.window - CATCH_UP_SECONDS,
    )
