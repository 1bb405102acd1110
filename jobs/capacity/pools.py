"""A cluster's GPUs of one type: its last reading, brought up to date with our own jobs."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from math import ceil

from django.conf import settings
from django.db.models import Sum

from gpuplatform.core import clock, hooks
from jobs.backends.nodes import Node
from jobs.capacity import line
from jobs.capacity.models import Reading
from jobs.catalog.models import Cluster
from jobs.catalog.placement import LOCAL
from jobs.catalog.sites import cluster_site
from jobs.kueue.layout import cohort_for
from jobs.kueue.models import Workload
from jobs.models import Attempt, Job, JobQuerySet

STALE_AFTER = timedelta(minutes=2)


@dataclass(frozen=True)
class Pool:
    """A figure that is not known is None."""

    cluster: Cluster
    accelerator: str
    stated: int | None  # the cluster's own `gpus`
    reading: Reading
    nodes: Sequence[Node]  # none unless the reading is fresh

    @property
    def read_at(self) -> datetime | None:
        return self.reading.read_at if self.reading.infra == self.cluster.infra else None

    @property
    def is_fresh(self) -> bool:
        return clock.is_fresh(self.read_at, STALE_AFTER)

    @cached_property
    def counted(self) -> list[Node]:
        return [node for node in self.nodes if node.is_open and node.free is not None]

    @property
    def total(self) -> int | None:
        return sum(node.gpus for node in self.nodes) if self.nodes else self.stated

    @property
    def closed(self) -> int:
        return sum(node.gpus for node in self.nodes if not node.is_open)

    @property
    def unreported(self) -> int:
        return sum(node.gpus for node in self.nodes if node.is_open and node.free is None)

    @property
    def free(self) -> int | None:
        if not self.nodes or (self.unreported and not self.counted):
            return None
        return max(0, sum(node.free or 0 for node in self.counted) - self.started_since)

    @property
    def held(self) -> int | None:
        return sum(node.gpus for node in self.counted) - (self.free or 0) if self.counted else None

    @property
    def held_outside(self) -> int | None:
        return self.reading.held_outside.get(self.accelerator.upper(), 0) if self.counted else None

    @cached_property
    def waiting(self) -> int:
        ours = self.line.aggregate(gpus=Sum("gpus"))["gpus"] or 0
        return ceil(ours) + sum(workload.gpus for workload in self.other_workloads)

    @property
    def line(self) -> JobQuerySet:
        return line.line_for(self.cluster.name, self.accelerator)

    @cached_property
    def other_workloads(self) -> list[Workload]:
        return line.other_workloads(self.cluster, self.accelerator)

    @cached_property
    def attempts(self) -> list[Attempt]:
        return list(
            line.open_attempts().filter(cluster=self.cluster.name, accelerator__iexact=self.accelerator)
        )

    @cached_property
    def held_by_jobs(self) -> int:
        return ceil(sum(attempt.gpus for attempt in self.attempts))

    @property
    def read_without_a_job(self) -> int:
        """Negative where our jobs hold more than the reading saw."""
        return sum(node.gpus - (node.free or 0) for node in self.counted) - self.held_by_jobs

    @cached_property
    def started_since(self) -> int:
        """What our jobs have taken that the reading still has as free."""
        recent = sum(each.gpus for each in self.attempts if self.read_at and each.started_at > self.read_at)
        return min(ceil(recent), max(0, (self.held_outside or 0) - self.read_without_a_job))

    @cached_property
    def arriving(self) -> Sequence[Job]:
        return line.arriving(self.line, self.read_without_a_job - (self.held_outside or 0))

    @cached_property
    def allowance(self) -> int | None:
        """How many our jobs may hold, which on a shared cluster is fewer than its nodes have."""
        return cohort_for(self.cluster, self.accelerator).gpus if self.cluster.kueue else self.stated

    @property
    def why_unknown(self) -> str:
        """Why some or all of its GPUs are counted neither as held nor as free."""
        if not self.read_at:
            is_connected = settings.SKYPILOT_API_SERVER_ENDPOINT
            return (
                "It has not been read yet." if is_connected else "No SkyPilot server is connected to read it."
            )
        if not self.is_fresh:
            return "Its last reading is too old."
        if not self.nodes:
            return f"It lists no node with {self.accelerator}."
        reasons = []
        if self.closed:
            reasons.append(f"Nodes with {self.closed} of them are down, drained or reserved.")
        if self.unreported:
            reasons.append(f"It does not say whether {self.unreported} of them are held.")
        return " ".join(reasons)


def clusters() -> list[Cluster]:
    """The local runner has no GPUs."""
    return list(Cluster.objects.exclude(name=LOCAL).select_related("capacity").prefetch_related("gpu_types"))


def committed_clusters() -> set[str]:
    return {name for app in hooks.installed() for names in app.committed_clusters for name in names()}


def pools_of(cluster: Cluster, reading: Reading | None = None) -> list[Pool]:
    """One for each GPU type that the cluster lists or that its nodes have."""
    reading = reading or getattr(cluster, "capacity", None) or Reading()
    listed = cluster_site(cluster).gpus
    names = {key: gpu.name for key, gpu in listed.items()}
    nodes: dict[str, list[Node]] = {}
    for node in (Node(**row) for row in reading.nodes if reading.infra == cluster.infra):
        key = _listed_name(node.accelerator.upper(), listed)
        names.setdefault(key, node.accelerator)
        nodes.setdefault(key, []).append(node)
    if not clock.is_fresh(reading.read_at, STALE_AFTER):
        nodes = {}
    return [
        Pool(cluster, name, listed[key].count if key in listed else None, reading, nodes.get(key, []))
        for key, name in sorted(names.items())
    ]


def pool_for(cluster_name: str, accelerator: str) -> Pool | None:
    """None for a cloud and for the local runner."""
    cluster = Cluster.objects.exclude(name=LOCAL).select_related("capacity").filter(name=cluster_name).first()
    if cluster is None:
        return None
    for pool in pools_of(cluster):
        if pool.accelerator.upper() == accelerator.upper():
            return pool
    return Pool(cluster, accelerator, None, getattr(cluster, "capacity", None) or Reading(), [])


def _listed_name(read: str, listed: Collection[str]) -> str:
    """SkyPilot runs a job that asks for H100 on nodes with H100-80GB."""
    return max((name for name in listed if f"{read}-".startswith(f"{name}-")), key=len, default=read)
