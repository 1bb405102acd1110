"""A cluster's manifests as an admin applies them, and whether that must be done again."""

import hashlib
import json
from collections.abc import Iterable

from django.db import transaction
from django.utils import timezone

from gpuplatform.accounts.models import Organisation, SkyLaunchMode, Team
from jobs.catalog.injection import inject_error
from jobs.catalog.models import Cluster
from jobs.catalog.sites import simulated_clusters
from jobs.kueue import layout
from jobs.kueue.manifests import KUEUE, Manifest, manifests
from jobs.kueue.models import Layout

INSTANCE_LABEL = "app.kubernetes.io/instance"
DIGEST_ANNOTATION = "gpuplatform/manifests"
PRUNED_KINDS = ("LocalQueue", "ClusterQueue", "ResourceFlavor")


def apply_command(cluster: Cluster) -> str:
    """It also deletes the queues of removed teams and GPU types."""
    parts = [
        f"gpuplatform kueue_manifests {cluster} | kubectl apply -f -",
        f"--prune -l {INSTANCE_LABEL}={_instance(cluster)}",
        *(f"--prune-allowlist={KUEUE}/{kind}" for kind in PRUNED_KINDS),
    ]
    return " \\\n  ".join(parts)


def obstacles(cluster: Cluster) -> list[str]:
    """What must be fixed before the cluster has manifests."""
    errors = [cohort.overbooking for cohort in layout.cohorts_of(cluster) if cohort.overbooking]
    if error := inject_error(cluster.inject):
        errors.append(f"Correct the injected settings of {cluster}: {error}")
    return errors


@transaction.atomic
def manifests_to_print(cluster: Cluster) -> list[Manifest]:
    layout.keep_queue_names(cluster)
    objects = _manifests_of(cluster)
    Layout.objects.filter(cluster=cluster).update(printed_digest=_digest(objects), printed_at=timezone.now())
    return _stamped(objects)


def must_be_applied(cluster: Cluster) -> bool:
    """Whether the manifests differ from those that were last printed."""
    if cluster.name in simulated_clusters():
        return False
    if obstacles(cluster):
        return True
    return _digest(_manifests_of(cluster)) != layout.layout_of(cluster).printed_digest


def is_applied(cluster: Cluster, local_queues: Iterable[Manifest]) -> bool:
    """Whether the cluster's own LocalQueues are those of today's manifests, no more and no fewer."""

    def stamps(objects: Iterable[Manifest]) -> dict[str, str | None]:
        ours = (item["metadata"] for item in objects if item["kind"] == "LocalQueue")
        return {
            each["name"]: each.get("annotations", {}).get(DIGEST_ANNOTATION)
            for each in ours
            if each.get("labels", {}).get(INSTANCE_LABEL) == _instance(cluster)
        }

    return not obstacles(cluster) and stamps(local_queues) == stamps(_stamped(_manifests_of(cluster)))


def _stamped(objects: list[Manifest]) -> list[Manifest]:
    """The platform may read only the namespace, so its LocalQueues vouch for all the other objects."""
    digest = _digest(objects)
    for item in objects:
        if item["kind"] == "LocalQueue":
            item["metadata"]["annotations"] = {DIGEST_ANNOTATION: digest}
    return objects


def _manifests_of(cluster: Cluster) -> list[Manifest]:
    cohorts = [*layout.cohorts_of(cluster), layout.cohort_for(cluster, layout.NO_GPU)]
    teams = list(Team.objects.order_by("id").values_list("name", flat=True))
    # In warn mode the backstop would otherwise refuse what the policies let through.
    only_warns = Organisation.objects.filter(sky_launch_mode=SkyLaunchMode.WARN).exists()
    namespace, devices = layout.namespace_of(cluster), layout.devices_of(cluster)
    objects = manifests(cohorts, teams, namespace, devices, backstop_action="Warn" if only_warns else "Deny")
    for item in objects:
        item["metadata"]["labels"][INSTANCE_LABEL] = _instance(cluster)
    return objects


def _instance(cluster: Cluster) -> str:
    return f"gpuplatform-{layout.object_name(cluster.name, 50)}"


def _digest(objects: list[Manifest]) -> str:
    return hashlib.sha256(json.dumps(objects).encode()).hexdigest()
