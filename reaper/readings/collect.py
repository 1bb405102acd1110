"""Copies new samples from each Prometheus, in a number of queries that no number of jobs changes."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from django.db import transaction

from reaper.models import PrometheusServer, Watch
from reaper.prometheus.address import Address
from reaper.readings import dcgm, prometheus, store
from reaper.readings.subjects import Subject

LAG_SECONDS = 20  # a scrape is stored some time after it is dated
SLICE_SECONDS = 300  # bounds the size of one answer
MAX_SLICES = 36  # in one sweep; the next goes on from there
CATCH_UP_SECONDS = 3600  # how far before its window a job is read, after an outage or at first


@dataclass
class Collected:
    """What could not be read, and why."""

    unreadable: dict[int, str] = field(default_factory=dict)  # by job
    outages: dict[str, str] = field(default_factory=dict)  # by site


def collect(subjects: Sequence[Subject], now: float) -> Collected:
    collected = Collected()
    servers = {row.cluster.name: row for row in PrometheusServer.objects.select_related("cluster")}
    by_address: dict[Address, list[Subject]] = defaultdict(list)
    for subject in subjects:
        if not subject.on_kubernetes:
            continue
        server = servers.get(subject.site) or PrometheusServer()
        if address := server.address:
            by_address[address].append(subject)
        else:
            collected.unreadable[subject.job.pk] = f"No Prometheus is set for {subject.site}."

    for address, served in by_address.items():
        names = Counter(subject.job.name_on_cloud for subject in served)
        distinct = []
        for subject in served:
            if not subject.job.name_on_cloud:
                collected.unreadable[subject.job.pk] = "The name of its Pods is not known."
            elif names[subject.job.name_on_cloud] > 1:
                collected.unreadable[subject.job.pk] = "Another job's Pods have the same name in Prometheus."
            else:
                distinct.append(subject)
        try:
            _copy(address, distinct, int(now) - LAG_SECONDS)
        except prometheus.Unreadable as error:
            for subject in served:
                reason = f"The Prometheus of {subject.site} {error}."
                collected.unreadable[subject.job.pk] = collected.outages[subject.site] = reason
    return collected


def _copy(address: Address, subjects: Sequence[Subject], until: int) -> None:
    wanted = {
        subject.job.name_on_cloud: dcgm.Wanted(
            subject.job.pk,
            _unread_since(subject, until),
            subject.rule.resolution,
            subject.attempt.accelerator,
        )
        for subject in subjects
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


def _unread_since(subject: Subject, until: int) -> float:
    return max(
        subject.attempt.started_at.timestamp(),
        subject.watch.read_until.timestamp() if subject.watch.read_until else 0,
        until - subject.rule.window - CATCH_UP_SECONDS,
    )
