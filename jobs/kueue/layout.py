"""A cluster's queues: one cohort for each GPU type, holding an emergency queue and a queue for each team."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from jobs.catalog.models import Cluster
from jobs.kueue.models import DEFAULT_NAMESPACE, KubernetesAccess
from jobs.spec.infra import Infra
from jobs.spec.model import Priority

PRIORITY_LABEL = "kueue.x-k8s.io/priority-class"
QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
GPU_RESOURCE = "nvidia.com/gpu"
JOB_SERVICE_ACCOUNT = "gpuplatform-job"
PRIORITY_VALUES = {
    Priority.EMERGENCY: 10000,
    Priority.INTERACTIVE: 1000,
    Priority.AUTOMATED: 100,
    Priority.LOWEST: 0,
}


def object_name(text: str, limit: int) -> str:
    """A legal name with no double hyphen. One that had to change gets a hash, so that two never meet."""
    slug = "-".join(re.findall("[a-z0-9]+", text.lower()))
    if slug == text and 0 < len(slug) <= limit:
        return slug
    return f"{slug[: limit - 7].rstrip('-')}-{hashlib.sha256(text.encode()).hexdigest()[:6]}".lstrip("-")


@dataclass(frozen=True)
class Cohort:
    accelerator: str  # empty: the jobs that have no GPU, for which there is no quota
    count: int | None = None  # the cluster's GPUs of this type, where stated
    quotas: Mapping[str, int] = field(default_factory=dict)  # by team name
    is_first: bool = False  # its queues have plain names; the others' end in their type

    @property
    def name(self) -> str:
        return object_name(self.accelerator.lower(), 22) if self.accelerator else "cpu"

    @property
    def gpus(self) -> int:
        return sum(self.quotas.values()) if self.count is None else self.count

    @property
    def emergency_queue(self) -> str:
        return self._queue("emergency")

    def team_queue(self, team: str) -> str:
        return self._queue(f"team-{object_name(team, 34)}")

    def _queue(self, stem: str) -> str:
        return stem if self.is_first else f"{stem}--{self.name}"

    @property
    def overbooking(self) -> str | None:
        """Quotas are guarantees only while they fit."""
        promised = sum(self.quotas.values())
        if promised <= self.gpus:
            return None
        return (
            f"The {self.accelerator} quotas add up to {promised}, but the cluster has {self.gpus}. "
            "Lower a quota, or raise the cluster's GPU count."
        )


CPU_COHORT = Cohort("")


def cohorts_of(cluster: Cluster) -> list[Cohort]:
    """The GPU types in the order in which they were added, so that a new one renames no queue."""
    types = {
        gpu.accelerator.upper(): (gpu.accelerator, gpu.count) for gpu in cluster.gpu_types.order_by("id")
    }
    quotas: dict[str, dict[str, int]] = {}
    for quota in cluster.quotas.select_related("team").order_by("id"):
        types.setdefault(quota.accelerator.upper(), (quota.accelerator, None))
        quotas.setdefault(quota.accelerator.upper(), {})[quota.team.name] = quota.gpus
    return [
        Cohort(accelerator, count, quotas.get(key, {}), is_first=position == 0)
        for position, (key, (accelerator, count)) in enumerate(types.items())
    ]


def cohort_for(cluster: Cluster, accelerator: str) -> Cohort | None:
    cohorts = [CPU_COHORT, *cohorts_of(cluster)]
    return next((cohort for cohort in cohorts if cohort.accelerator.upper() == accelerator.upper()), None)


def namespace_of(cluster: Cluster) -> str:
    access = KubernetesAccess.objects.filter(cluster=cluster).first()
    return access.namespace if access else DEFAULT_NAMESPACE


def context_of(cluster: Cluster) -> str:
    return Infra.parse(cluster.infra).region or ""


def devices_of(cluster: Cluster) -> list[str]:
    """The devices besides GPUs that the cluster's injected settings ask for, such as InfiniBand ports."""
    pod = cluster.inject.get("config", {}).get("kubernetes", {}).get("pod_config", {})
    names = {
        name
        for container in pod.get("spec", {}).get("containers", [])
        for amounts in container.get("resources", {}).values()
        for name in amounts
    }
    return sorted(names - {"cpu", "memory", "ephemeral-storage", GPU_RESOURCE})
