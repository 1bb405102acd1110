"""The sample cluster's queues and nodes, as readings of Kueue and SkyPilot would leave them."""

from django.utils import timezone

from jobs.backends.nodes import Node
from jobs.capacity import pools, readings
from jobs.catalog.models import Cluster
from jobs.kueue.layout import PRIORITY_VALUES, cohorts_of
from jobs.kueue.models import KubernetesAccess, Standing, Workload
from jobs.models import Job
from jobs.spec.model import Priority
from jobs.states import State

CLUSTER = "onprem"
SAMPLE_KUBECONFIG = "(sample)"  # The cluster exists nowhere.
GPUS_PER_NODE = 8
HELD_OUTSIDE = {"A100": 2}


def sample_clusters() -> list[str]:
    accesses = KubernetesAccess.objects.filter(kubeconfig=SAMPLE_KUBECONFIG)
    return list(accesses.values_list("cluster__name", flat=True))


def refresh_workloads() -> None:
    Workload.objects.filter(cluster__name__in=sample_clusters(), job__ended_at__isnull=False).delete()
    KubernetesAccess.objects.filter(kubeconfig=SAMPLE_KUBECONFIG).update(read_at=timezone.now())
    _refresh_nodes()


def _refresh_nodes() -> None:
    for cluster in Cluster.objects.filter(name__in=sample_clusters()):
        nodes = []
        for pool in pools.pools_of(cluster):
            held = pool.held_by_jobs + HELD_OUTSIDE.get(pool.accelerator, 0)
            for before in range(0, pool.stated or 0, GPUS_PER_NODE):
                gpus = min(GPUS_PER_NODE, (pool.stated or 0) - before)
                nodes.append(Node(pool.accelerator, gpus, free=min(gpus, max(0, before + gpus - held))))
        readings.record(cluster, nodes, timezone.now())


def add_workloads() -> None:
    cluster = Cluster.objects.get(name=CLUSTER)
    KubernetesAccess.objects.create(cluster=cluster, kubeconfig=SAMPLE_KUBECONFIG, read_at=timezone.now())
    cohorts = {cohort.accelerator: cohort for cohort in cohorts_of(cluster)}
    for job in Job.objects.live().filter(site=CLUSTER).select_related("team"):
        queue = cohorts[job.accelerator].team_queue(str(job.team))
        waits = job.state != State.RUNNING
        job.name_on_cloud = job.name
        job.save(update_fields=["name_on_cloud"])
        cluster.workloads.create(
            uid=str(job.pk),
            name=job.name,
            job=job,
            queue=queue,
            priority=PRIORITY_VALUES[Priority(job.priority)],
            priority_class=job.priority,
            gpus=int(job.gpus),
            standing=Standing.WAITING if waits else Standing.ADMITTED,
            reason=f"Waiting for quota in queue {queue}: too few GPUs are free." if waits else "",
            created_at=job.created_at,
        )
    _refresh_nodes()
