from collections.abc import Iterator

from gpuplatform.core.findings import Finding, failed, off, ok, warning
from jobs.catalog.models import Cluster
from jobs.catalog.sites import simulated_clusters
from jobs.kueue.applying import apply_command, is_applied, must_be_applied
from jobs.kueue.layout import context_of
from jobs.kueue.models import KubernetesAccess
from jobs.kueue.workloads.client import Forbidden, KubernetesError, list_objects
from jobs.kueue.workloads.watch import read_workloads


def kubernetes() -> Iterator[Finding]:
    clusters = Cluster.objects.filter(kueue=True)
    if not clusters:
        yield off("No cluster has `kueue: true`.")
    for cluster in clusters:
        access = KubernetesAccess.objects.filter(cluster=cluster).exclude(kubeconfig="").first()
        is_stale = must_be_applied(cluster)  # By what was last printed, unless the cluster can say.
        if access is None:
            yield warning(f"{cluster} has no kubeconfig, so jobs cannot say why they wait. Give it one.")
        elif cluster.name in simulated_clusters():
            yield off(f"{cluster} is simulated.")
        else:
            try:
                found = read_workloads(access)
                is_stale = not _has_todays_manifests(access)
            except KubernetesError as error:
                yield failed(f"{cluster}: {error} Check its Kubernetes access.")
            else:
                yield ok(f"{cluster} answers. Workloads in {access.namespace}: {len(found)}.")
        if is_stale:
            command = apply_command(cluster).replace("\\\n", "")
            yield warning(f"The manifests of {cluster} must be applied: `{command}`")


def _has_todays_manifests(access: KubernetesAccess) -> bool:
    context = access.context or context_of(access.cluster)
    try:
        queues = list_objects("LocalQueues", access.kubeconfig, context, access.namespace)
    except Forbidden:
        return False  # They grant that right.
    return is_applied(access.cluster, queues)
