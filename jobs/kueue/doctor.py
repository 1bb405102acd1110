from collections.abc import Iterator

from gpuplatform.core.findings import Finding, failed, off, ok, warning
from jobs.catalog.models import Cluster
from jobs.kueue.layout import context_of
from jobs.kueue.models import SAMPLE_KUBECONFIG, KubernetesAccess
from jobs.kueue.workloads.client import Unreadable, list_workloads


def kubernetes() -> Iterator[Finding]:
    if not (clusters := Cluster.objects.filter(kueue=True)):
        yield off("No cluster has `kueue: true`.")
    for cluster in clusters:
        access = KubernetesAccess.objects.filter(cluster=cluster).exclude(kubeconfig="").first()
        if access is None:
            yield warning(f"{cluster} has no kubeconfig, so jobs cannot say why they wait. Give it one.")
        elif access.kubeconfig == SAMPLE_KUBECONFIG:
            yield off(f"{cluster} is a sample.")
        else:
            try:
                found = list_workloads(
                    access.kubeconfig, access.context or context_of(cluster), access.namespace
                )
            except Unreadable as error:
                yield failed(f"{cluster}: {error} Check its Kubernetes access.")
            else:
                yield ok(f"{cluster} answers. Workloads in {access.namespace}: {len(found)}.")
