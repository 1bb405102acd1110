"""SkyPilot lays a client's config over the server's, where it beats even a rebuilt task. This undoes that."""

from collections.abc import Collection
from copy import deepcopy
from fnmatch import fnmatchcase
from typing import Any

from jobs.sky_launch.protocol import Config

GOVERNED_SECTIONS = ("kubernetes", "ssh", "slurm")
CLIENT_KEYS = ("allowed_contexts", "allowed_node_pools", "allowed_clusters", "provision_timeout")
# Keys that SkyPilot takes from no client, or that decide nothing about a Pod.
HARMLESS_KUBERNETES_KEYS = ("pricing", "autoscaler", "ports", "networking")
HARMLESS_SLURM_KEYS = ("pricing", "cluster_configs", "submit_as_user", "username_map")
# Each of these gives Pods SkyPilot's own service account.
DEFAULT_IDENTITIES = (None, "SERVICE_ACCOUNT", "LOCAL_CREDENTIALS", "NO_UPLOAD")


def reset(config: Config, server_config: Config | None, kueue_contexts: Collection[str]) -> Config:
    """Without `server_config` the admin's settings cannot be told from the client's, and both go."""
    result = {key: deepcopy(value) for key, value in config.items() if key not in GOVERNED_SECTIONS}
    for name in GOVERNED_SECTIONS:
        given = config.get(name) or {}
        section = deepcopy((server_config or {}).get(name) or {})
        harmless = HARMLESS_SLURM_KEYS if name == "slurm" else HARMLESS_KUBERNETES_KEYS
        kept = CLIENT_KEYS if server_config is not None else (*CLIENT_KEYS, *harmless)
        section |= {key: deepcopy(given[key]) for key in kept if key in given}
        if section:
            result[name] = section
    for scope in (result, *(result.get("workspaces") or {}).values()):
        _drop_keys_that_override_tasks((scope or {}).get("kubernetes") or {}, kueue_contexts)
    _keep_admins_identities(result, server_config or {}, kueue_contexts)
    return result


def ignored_client_keys(config: Config, server_config: Config | None) -> list[str]:
    """The settings of a client that `reset` takes away, as far as they can be told from the admin's."""
    if server_config is None:
        return []
    harmless = (*CLIENT_KEYS, *HARMLESS_KUBERNETES_KEYS, *HARMLESS_SLURM_KEYS)
    return [
        f"{name}.{key}"
        for name in GOVERNED_SECTIONS
        for key, value in (config.get(name) or {}).items()
        if key not in harmless and (value or None) != ((server_config.get(name) or {}).get(key) or None)
    ]


def without_queues(config: Config) -> Config:
    """SkyPilot keeps its controllers out of Kueue, which a reset would undo."""
    kubernetes = config.get("kubernetes", {})
    for section in (kubernetes, *kubernetes.get("context_configs", {}).values()):
        _drop_queue(section)
    return config


def _drop_queue(section: dict[str, Any]) -> None:
    section.get("quota", {}).pop("queue", None)
    section.get("kueue", {}).pop("local_queue_name", None)
    section.pop("kai", None)  # SkyPilot refuses its other keys without a queue.


def _drop_keys_that_override_tasks(kubernetes: dict[str, Any], kueue_contexts: Collection[str]) -> None:
    """A context's keys beat a task's, and `quota.queue` beats its synonym `kueue.local_queue_name`."""
    queue = kubernetes.get("quota", {}).pop("queue", None) if kueue_contexts else None
    if queue is not None:
        kubernetes.setdefault("kueue", {})["local_queue_name"] = queue
    for context, section in kubernetes.get("context_configs", {}).items():
        if context in kueue_contexts:
            _drop_queue(section)
            section.pop("remote_identity", None)


def _keep_admins_identities(config: Config, server_config: Config, kueue_contexts: Collection[str]) -> None:
    """Only as a context's key does an admin's service account beat the one in the task."""
    workspaces, admins = config.get("workspaces") or {}, server_config.get("workspaces") or {}
    scopes = [(config, [server_config])]
    for name in workspaces:
        workspaces[name] = workspaces[name] or {}
        scopes.append((workspaces[name], [admins.get(name) or {}, server_config]))
    for scope, sources in scopes:
        for context in kueue_contexts:
            identity = next(filter(None, (_identity_in(source, context) for source in sources)), None)
            if identity not in DEFAULT_IDENTITIES:
                contexts = scope.setdefault("kubernetes", {}).setdefault("context_configs", {})
                contexts.setdefault(context, {})["remote_identity"] = identity


def _identity_in(scope: Config, context: str) -> str | None:
    kubernetes = scope.get("kubernetes") or {}
    section = kubernetes.get("context_configs", {}).get(context, {})
    identity = section.get("remote_identity") or kubernetes.get("remote_identity")
    if isinstance(identity, dict):
        return next((name for pattern, name in identity.items() if fnmatchcase(context, pattern)), None)
    return str(identity) if identity else None
