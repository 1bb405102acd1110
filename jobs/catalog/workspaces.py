"""Which sites a SkyPilot workspace may use. What its config leaves open is left to SkyPilot."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from jobs.catalog.models import Workspace
from jobs.catalog.placement import KUBERNETES, LOCAL
from jobs.catalog.sites import Site

DEFAULT_WORKSPACE = "default"
_CLUSTER_LISTS = {"kubernetes": "allowed_contexts", "slurm": "allowed_clusters"}
_LIMITING_KEYS = ("disabled", "capabilities", *_CLUSTER_LISTS.values())


@dataclass(frozen=True)
class WorkspaceLimits:
    name: str
    by_cloud: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    allowed_clouds: Sequence[str] | None = None

    def allows(self, site: Site) -> bool:
        if site.cloud == LOCAL:
            return True
        cloud = _sky_name(site.cloud)
        limits = self.by_cloud.get(cloud, {})
        if self.allowed_clouds is not None and cloud not in map(_sky_name, self.allowed_clouds):
            return False
        capabilities = limits.get("capabilities") or ["compute"]
        if limits.get("disabled") or "compute" not in map(str.lower, capabilities):
            return False
        clusters = limits.get(_CLUSTER_LISTS.get(cloud, ""))
        return not (isinstance(clusters, list) and site.region) or site.region in clusters


def limits_in(config: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """By cloud, the keys that rule out sites. The rest may name people and credentials."""
    by_cloud = {
        cloud: {key: section[key] for key in _LIMITING_KEYS if key in section}
        for cloud, section in config.items()
        if isinstance(section, Mapping)
    }
    return {cloud: limits for cloud, limits in by_cloud.items() if limits}


def active_in(config: Mapping[str, Any]) -> WorkspaceLimits:
    """Of a `sky` request, by its whole config. A workspace's keys beat those at the top level."""
    key = config.get("active_workspace") or DEFAULT_WORKSPACE
    workspace = (config.get("workspaces") or {}).get(key) or {}
    shared, own = limits_in(config), limits_in(workspace)
    by_cloud = {cloud: shared.get(cloud, {}) | own.get(cloud, {}) for cloud in shared | own}
    return WorkspaceLimits(workspace.get("name") or key, by_cloud, config.get("allowed_clouds"))


def stored_workspace(name: str) -> Workspace | None:
    """As SkyPilot looks one up: by its key, else by its name."""
    return Workspace.objects.filter(key=name).first() or Workspace.objects.filter(name=name).first()


def limits_of(workspace: Workspace) -> WorkspaceLimits:
    return WorkspaceLimits(workspace.name, workspace.limits)


def _sky_name(cloud: str) -> str:
    return "kubernetes" if cloud.lower() == KUBERNETES else cloud.lower()
