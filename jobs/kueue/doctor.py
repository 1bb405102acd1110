from collections.abc import Iterator

from gpuplatform.core.findings import Finding, failed, off, ok, warning
from jobs.catalog.models import Cluster
from jobs.catalog.sites import simulated_clusters
from jobs.kueue.applying import must_be_applied
from jobs.kueue.models import KubernetesAccess
from jobs.kueue.workloads.client import KubernetesError
from jobs.kueue.workloads.watch import read_workloads


def kubernetes() -> Iterator[Finding]:
    clusters = Cluster.objects.filter(kueue=True)
    if not clusters:
        yield off("No cluster has `kueue: true`.")
    for cluster in clusters:
        access = KubernetesAccess.objects.filter(cluster=cluster).exclude(kubeconfig="").first()
        if access is None:
            yield warning(f"{cluster} has no kubeconfig, so jobs cannot say why they wait. Give it one.")
        elif cluster.name in simulated_clusters():
            yield off(f"{cluster} is simulated.")
        else:
            try:
                found = read_workloads(access)
            except KubernetesError as error:
                yield failed(f"{cluster}: {error} Check its Kubernetes access.")
            else:
                yield ok(f"{cluster} answers. Workloads in {access.namespace}: {len(found)}.")
        if must_be_applied(cluster):
            yield warning(f"The manifests of {cluster} must be applied. The Queues page has the command.")
