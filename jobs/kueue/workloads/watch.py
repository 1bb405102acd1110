"""Copies Kueue's Workloads into the database, so that no page waits for a cluster."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from django.db import transaction
from django.utils import timezone

from jobs import lifecycle
from jobs.catalog.models import Cluster
from jobs.catalog.sites import simulated_clusters
from jobs.kueue.layout import GPU_RESOURCE, context_of
from jobs.kueue.models import KubernetesAccess, Standing, Workload
from jobs.kueue.workloads.client import KubernetesError, list_workloads
from jobs.kueue.workloads.conditions import standing_of
from jobs.models import Job, Task
from jobs.states import LIVE


def read_all() -> None:
    """A cluster that does not answer keeps its last reading."""
    accesses = KubernetesAccess.objects.filter(cluster__kueue=True).exclude(kubeconfig="")
    for access in accesses.exclude(cluster__name__in=simulated_clusters()).select_related("cluster"):
        row = KubernetesAccess.objects.filter(pk=access.pk)
        try:
            items = read_workloads(access)
        except KubernetesError as error:
            row.update(error=str(error))
        else:
            record(access.cluster, items)
            row.update(read_at=timezone.now(), error="")


def read_workloads(access: KubernetesAccess) -> list[dict[str, Any]]:
    return list_workloads(access.kubeconfig, access.context or context_of(access.cluster), access.namespace)


@transaction.atomic
def record(cluster: Cluster, items: Iterable[Mapping[str, Any]]) -> None:
    workloads = [workload for item in items if (workload := _workload(cluster, item))]
    names = [workload.name for workload in workloads]
    live = Job.objects.live().filter(name_on_cloud__in=names).defer("spec_text")
    tasks = Task.objects.filter(name_on_cloud__in=names, state__in=LIVE).select_related("job")
    jobs = {job.name_on_cloud: job for job in live}
    jobs |= {task.name_on_cloud: task.job for task in tasks.defer("job__spec_text")}
    before = {row.uid: row for row in cluster.workloads.all()}
    changed = []
    for workload in sorted(workloads, key=lambda workload: workload.name):
        workload.job = jobs.get(workload.name)
        if workload.standing == Standing.PREEMPTED and workload.job is None:
            continue  # it stays in the cluster after its job has gone, and waits for nothing
        old = before.pop(workload.uid, None)
        if old is None or _compared(old) != _compared(workload):
            changed.append(workload)
            is_news = old is None or (old.standing, old.job_id) != (workload.standing, workload.job_id)
            if workload.job and workload.reason and is_news:
                lifecycle.note(workload.job, workload.reason)
    cluster.workloads.filter(uid__in=[*before, *(workload.uid for workload in changed)]).delete()
    Workload.objects.bulk_create(changed)


def _compared(row: Workload) -> tuple[object, ...]:
    return row.job_id, row.queue, row.priority, row.gpus, row.standing, row.reason


def _workload(cluster: Cluster, item: Mapping[str, Any]) -> Workload | None:
    found = standing_of(item)
    if found is None:
        return None
    standing, reason = found
    metadata, spec = item["metadata"], item["spec"]
    return Workload(
        cluster=cluster,
        uid=metadata["uid"],
        name=metadata["name"],
        queue=spec.get("queueName", ""),
        priority=spec.get("priority", 0),
        priority_class=spec.get("priorityClassRef", {}).get("name", ""),
        gpus=sum(pods.get("count", 1) * _gpus_of(pods["template"]) for pods in spec.get("podSets", [])),
        standing=standing,
        reason=reason,
        created_at=datetime.fromisoformat(metadata["creationTimestamp"]),
    )


def _gpus_of(template: Mapping[str, Any]) -> int:
    total = 0
    for container in template.get("spec", {}).get("containers", []):
        resources = container.get("resources", {})
        count = str((resources.get("limits", {}) | resources.get("requests", {})).get(GPU_RESOURCE, 0))
        if count.isdecimal() and len(count) < 7:
            total += int(count)
    return total
