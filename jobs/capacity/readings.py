"""Copies each cluster's nodes into the database."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from datetime import datetime
from math import ceil

from django.utils import timezone
from django.utils.module_loading import import_string

from jobs.backends.base import BackendError
from jobs.backends.nodes import Node
from jobs.capacity import line, pools
from jobs.capacity.models import Reading
from jobs.catalog.models import Cluster
from jobs.catalog.sites import simulated_clusters
from jobs.spec.infra import Infra

AT_ONCE = 4  # so that a cluster which hangs lets no other's reading go stale


def read_all() -> None:
    """A cluster that does not answer keeps its last reading, until that is too old to count."""
    simulated = simulated_clusters()
    clusters = [cluster for cluster in pools.clusters() if cluster.name not in simulated]
    if not clusters:
        return
    read_nodes = import_string("jobs.backends.skypilot.capacity.read_nodes")
    asked_at = timezone.now()
    with ThreadPoolExecutor(AT_ONCE) as threads:
        answers = [threads.submit(read_nodes, Infra.parse(cluster.infra)) for cluster in clusters]
        for cluster, answer in zip(clusters, answers, strict=True):
            try:
                record(cluster, answer.result(), asked_at)
            except BackendError as error:
                Reading.objects.update_or_create(cluster=cluster, defaults={"error": str(error)})


def record(cluster: Cluster, nodes: Iterable[Node], read_at: datetime) -> None:
    outside_before = {pool.accelerator.upper(): pool.held_outside for pool in pools.pools_of(cluster)}
    reading = Reading(cluster=cluster, infra=cluster.infra, read_at=read_at, nodes=list(map(asdict, nodes)))
    for pool in pools.pools_of(cluster, reading):
        key, unexplained = pool.accelerator.upper(), max(0, pool.read_without_a_job)
        before = outside_before.get(key)
        # What was taken while jobs of ours were starting is theirs. What was held before that is not.
        arriving = line.arriving(pool.line, 0 if before is None else unexplained - before)
        reading.held_outside[key] = unexplained - ceil(sum(job.gpus for job in arriving))
    reading.save()
