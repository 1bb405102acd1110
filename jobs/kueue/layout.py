"""A cluster's queues: one cohort for each GPU type, holding an emergency queue and a queue for each team."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from gpuplatform.accounts.models import Team
from jobs.catalog.models import Cluster
from jobs.kueue.models import DEFAULT_NAMESPACE, KubernetesAccess, Layout, gpu_names
from jobs.spec.infra import Infra
from jobs.spec.model import Priority

PRIORITY_LABEL = "kueue.x-k8s.io/priority-class"
QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
GPU_RESOURCE = "nvidia.com/gpu"
NO_GPU = ""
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
    renamed: Mapping[str, str] = field(default_factory=dict)  # by team name: the other name in its queues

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
        return self._queue(f"team-{object_name(self.renamed.get(team, team), 34)}")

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


def cohorts_of(cluster: Cluster) -> list[Cohort]:
    """One for each GPU type that the cluster lists, or that is routed to it and has a quota."""
    layout = layout_of(cluster)
    offered = gpu_names(cluster)
    types = {
        gpu.accelerator.upper(): (gpu.accelerator, gpu.count) for gpu in cluster.gpu_types.order_by("id")
    }
    quotas: dict[str, dict[str, int]] = {}
    for quota in cluster.quotas.select_related("team").order_by("id"):
        if quota.accelerator.upper() in offered:
            types.setdefault(quota.accelerator.upper(), (quota.accelerator, None))
            quotas.setdefault(quota.accelerator.upper(), {})[quota.team.name] = quota.gpus
    first = layout.first_accelerator or next(iter(types), "")
    renamed = _renamed_teams(layout)
    return [
        Cohort(accelerator, count, quotas.get(key, {}), is_first=key == first, renamed=renamed)
        for key, (accelerator, count) in types.items()
    ]


def cohort_for(cluster: Cluster, accelerator: str) -> Cohort:
    """A type that the cluster lacks has a cohort of no GPUs."""
    for cohort in cohorts_of(cluster):
        if cohort.accelerator.upper() == accelerator.upper():
            return cohort
    return Cohort(accelerator, renamed=_renamed_teams(layout_of(cluster)))


def layout_of(cluster: Cluster) -> Layout:
    return Layout.objects.filter(cluster=cluster).first() or Layout(cluster=cluster)


def keep_queue_names(cluster: Cluster) -> None:
    """From now on, no queue of today's GPU types and teams changes its name."""
    layout = layout_of(cluster)
    first = next((cohort.accelerator.upper() for cohort in cohorts_of(cluster) if cohort.is_first), "")
    kept = {
        "first_accelerator": layout.first_accelerator or first,
        "team_names": {str(team.pk): name for team, name in _names_in_queues(layout).items()},
    }
    Layout.objects.update_or_create(cluster=cluster, defaults=kept)


def _names_in_queues(layout: Layout) -> dict[Team, str]:
    kept = {team: layout.team_names.get(str(team.pk)) for team in Team.objects.only("name")}
    taken = set(kept.values())
    # A new team may have the name that another had first. No team's own name holds a slash.
    return {
        team: name or (f"{team.name}/{team.pk}" if team.name in taken else team.name)
        for team, name in kept.items()
    }


def _renamed_teams(layout: Layout) -> dict[str, str]:
    return {team.name: name for team, name in _names_in_queues(layout).items() if name != team.name}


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
