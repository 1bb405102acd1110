"""Copies Kueue's Workloads into the database, so that no page waits for a cluster."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from django.db import transaction
from django.utils import timezone

from jobs import lifecycle
from jobs.catalog.models import Cluster
from jobs.kueue.layout import GPU_RESOURCE, context_of
from jobs.kueue.models import SAMPLE_KUBECONFIG, KubernetesAccess, Standing, Workload
from jobs.kueue.workloads.client import Unreadable, list_workloads
from jobs.kueue.workloads.conditions import standing_of
from jobs.models import Job


def read_all() -> None:
    """A cluster that does not answer keeps its last reading."""
    accesses = KubernetesAccess.objects.filter(cluster__kueue=True).exclude(kubeconfig="")
    for access in accesses.select_related("cluster"):
        row = KubernetesAccess.objects.filter(pk=access.pk)
        if access.kubeconfig == SAMPLE_KUBECONFIG:
            access.cluster.workloads.filter(job__ended_at__isnull=False).delete()
            row.update(read_at=timezone.now())
            continue
        try:
            context = access.context or context_of(access.cluster)
            items = list_workloads(access.kubeconfig, context, access.namespace)
        except Unreadable as error:
            row.update(error=str(error))
        else:
            record(access.cluster, items)
            row.update(read_at=timezone.now(), error="")


@transaction.atomic
def record(cluster: Cluster, items: Iterable[Mapping[str, Any]]) -> None:
    workloads = [workload for item in items if (workload := _workload(cluster, item))]
    names = [workload.name for workload in workloads]
    jobs = {
        job.name_on_cloud: job
        for job in Job.objects.live().filter(name_on_cloud__in=names).defer("spec_text")
    }
    before = {row.uid: row for row in cluster.workloads.all()}
    changed = []
    for workload in sorted(workloads, key=lambda workload: workload.name):
        workload.job = jobs.get(workload.name)
        if workload.standing == Standing.PREEMPTED and workload.job is None:
            continue  # it stays in the cluster after its job has gone, and waits for nothing
        old = before.pop(workload.uid, None)
        if old is None or _facts(old) != _facts(workload):
            changed.append(workload)
            is_news = old is None or (old.standing, old.job_id) != (workload.standing, workload.job_id)
            if workload.job and workload.reason and is_news:
                lifecycle.note(workload.job, workload.reason)
    cluster.workloads.filter(uid__in=[*before, *(workload.uid for workload in changed)]).delete()
    Workload.objects.bulk_create(changed)


def _facts(row: Workload) -> tuple[object, ...]:
    return row.job_id, row.queue, row.priority, row.gpus, row.standing, row.reason


def _workload(cluster: Cluster, item: Mapping[str, Any]) -> Workload | None:
    if (verdict := standing_of(item)) is None:
        return None
    metadata, spec = item["metadata"], item["spec"]
    return Workload(
        cluster=cluster,
        uid=metadata["uid"],
        name=metadata["name"],
        queue=spec.get("queueName", ""),
        priority=spec.get("priority", 0),
        priority_class=spec.get("priorityClassRef", {}).get("name", ""),
        gpus=sum(pods.get("count", 1) * _gpus_of(pods["template"]) for pods in spec.get("podSets", [])),
        standing=verdict[0],
        reason=verdict[1],
        created_at=datetime.fromisoformat(metadata["creationTimestamp"]),
    )


def _gpus_of(template: Mapping[str, Any]) -> int:
    asked = (container.get("resources", {}) for container in template.get("spec", {}).get("containers", []))
    counts = (str((each.get("limits", {}) | each.get("requests", {})).get(GPU_RESOURCE, 0)) for each in asked)
    return sum(int(count) for count in counts if count.isdecimal() and len(count) < 7)
