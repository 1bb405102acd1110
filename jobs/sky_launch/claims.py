"""The namespace and the cache claims of each Kubernetes cluster, as the SkyPilot server finds them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from gpuplatform.accounts.models import Team
from gpuplatform.core.findings import Finding, failed, ok, warning
from jobs.catalog.addresses import VOLUME
from jobs.catalog.models import Cluster
from jobs.catalog.placement import KUBERNETES
from jobs.catalog.sites import Site, simulated_clusters
from jobs.catalog.workspaces import DEFAULT_WORKSPACE, limits_of, stored_workspace
from jobs.kueue.layout import namespace_of
from jobs.policy.builtin.caches import caches_at

Place = Mapping[str, Any]


def places_to_inspect(sites: Iterable[Site]) -> list[Place]:
    """A cluster counts once for each workspace that may use it, as each may have its own namespace."""
    named = {name or DEFAULT_WORKSPACE for name in Team.objects.values_list("workspace", flat=True)}
    workspaces = [stored_workspace(name) for name in sorted(named or {DEFAULT_WORKSPACE})]
    queues = {cluster.name: namespace_of(cluster) for cluster in Cluster.objects.filter(kueue=True)}
    simulated = simulated_clusters()
    places: list[Place] = []
    for site in sites:
        claims = sorted({cache.address.root for cache in caches_at(site) if cache.address.scheme == VOLUME})
        if site.cloud != KUBERNETES or site.name in simulated or not (claims or site.name in queues):
            continue
        place = {"site": site.name, "context": site.region, "claims": claims, "queues": queues.get(site.name)}
        keys = {
            each.key if each else DEFAULT_WORKSPACE
            for each in workspaces
            if each is None or limits_of(each).allows(site)
        }
        places += ({**place, "workspace": key} for key in sorted(keys))
    return places


def findings(places: Sequence[Place], reports: Sequence[Place] | None) -> Iterable[Finding]:
    if reports is None:
        unchecked = "Cache claims and namespaces are not checked, as that needs our policy on the server."
        return [warning(unchecked)] if places else []
    pairs = zip(places, reports, strict=True)
    return dict.fromkeys(finding for place, report in pairs for finding in _findings_at(place, report))


def _findings_at(place: Place, report: Place) -> Iterator[Finding]:
    site = place["site"]
    if "error" in report:
        yield failed(
            f"It cannot reach {site} ({report['error']}). Check the context {place['context']} in its "
            "kubeconfig."
        )
        return
    namespace = report["namespace"]
    if place["queues"] not in (None, namespace):
        yield failed(
            f"It makes the Pods of {site} in the namespace {namespace}, but the queues are in "
            f"{place['queues']}. Correct the cluster's `kubernetes.namespace`, or SkyPilot's."
        )
    for name, claim in report["claims"].items():
        yield _claim(f"The cache claim {name} in {namespace} on {site}", claim)


def _claim(subject: str, claim: Mapping[str, Any]) -> Finding:
    if claim.get("status") == 404:
        return failed(f"{subject} does not exist, so no job starts there. Create it as ReadWriteMany.")
    if "status" in claim:
        return failed(
            f"{subject} cannot be read (HTTP {claim['status']}). Let SkyPilot's account get claims."
        )
    # SkyPilot goes by the first mode, and refuses a second Pod.
    if "ReadWriteMany" not in claim["modes"] or claim["modes"][0].startswith("ReadWriteOnce"):
        modes = " and ".join(claim["modes"])
        return failed(f"{subject} is {modes}, so jobs cannot share it. Create it anew as only ReadWriteMany.")
    if claim["phase"] != "Bound":
        return warning(
            f"{subject} is {claim['phase']}. Jobs wait until it is Bound: check its storage class."
        )
    return ok(f"{subject} is Bound and ReadWriteMany.")
