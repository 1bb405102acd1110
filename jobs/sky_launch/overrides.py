"""Which of a task's own `config` may stand. Most Kubernetes keys could undo a policy, so those are listed."""

import re
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Any

from gpuplatform.core.problems import Problem, Refusal
from jobs.policy.merge import merge_config
from jobs.sky_launch.protocol import Config, Task
from jobs.sky_launch.resources import OVERRIDES, alternatives
from jobs.sky_launch.seal import CONTROLLER_ANNOTATIONS


def _allow(*keys: str) -> dict[str, Any]:
    return dict.fromkeys(keys, True)


# True allows all below it. A set or a pattern holds the values allowed. A list's items each follow its rule.
_AMOUNTS = _allow("cpu", "memory", "ephemeral-storage", "hugepages-*", "rdma/*", "vpc.amazonaws.com/efa")
_POD = {
    "metadata": {"annotations": _allow(*CONTROLLER_ANNOTATIONS, "prometheus.io/*", "*gke*.io/*", "gke-*")},
    "spec": {
        **_allow("imagePullSecrets", "nodeSelector", "runtimeClassName", "tolerations"),
        "volumes": _allow("name", "configMap", "emptyDir", "nfs", "persistentVolumeClaim", "secret"),
        "containers": {
            **_allow("name", "env", "envFrom", "imagePullPolicy", "volumeMounts"),
            "resources": {"requests": _AMOUNTS, "limits": _AMOUNTS},
            "securityContext": {"capabilities": {"add": {"IPC_LOCK"}}},
        },
    },
}
_SBATCH = _allow(
    "account", "comment", "constraint", "exclude", "mail[-_]*", "nodelist", "qos", "signal", "time*"
)
ALLOWED = {
    **_allow("active_workspace", "azure", "docker", "gcp", "nvidia_gpus", "vast"),
    "kubernetes": {**_allow("provision_timeout", "set_pod_resource_limits"), "pod_config": _POD},
    "slurm": {**_allow("cpu_partition", "quota"), "sbatch_options": _SBATCH},
    "ssh": {"provision_timeout": True, "pod_config": _POD},
}
# SkyPilot writes these into the Pod's YAML unquoted, so each must be a plain name.
_NAME = re.compile(r"\w[\w./-]*", re.ASCII)
_KAI_TOPOLOGY = dict.fromkeys(("topology", "required_topology_level", "preferred_topology_level"), _NAME)
_KAI_QUEUE = dict.fromkeys(("queue", "preemptibility"), _NAME)


def allowed_beside(ours: Mapping[str, Any]) -> dict[str, Any]:
    """A task may choose its KAI queue, or give up its Pod's identity, where the policies set none."""
    decided = ours.get("kubernetes", {})
    has_queue = "kueue" in decided or "quota" in decided or "queue" in decided.get("kai", {})
    open_keys: dict[str, Any] = {"kai": _KAI_TOPOLOGY if has_queue else _KAI_TOPOLOGY | _KAI_QUEUE}
    if "remote_identity" not in decided:
        open_keys["remote_identity"] = {"NONE"}
    return ALLOWED | {"kubernetes": ALLOWED["kubernetes"] | open_keys}


def combined_config(task: Task, ours: Mapping[str, Any]) -> Config:
    """The task's config under the policies' own. What merely repeats theirs is our answer, come back."""
    given, *others = (resources.get(OVERRIDES) or {} for resources in alternatives(task))
    if any(other != given for other in others):
        message = "The choices under resources differ in their config. Write it once, at the top level."
        raise Refusal(Problem("not_allowed", message, f"resources.{OVERRIDES}"))
    why = "is not allowed, as it could change the job's queue, priority, cost owner, rights or GPUs."
    fix = "Remove it, or ask an admin to inject it on the cluster."
    fields = dict.fromkeys(_forbidden(given, allowed_beside(ours), ours, "config"))
    if fields:
        raise Refusal(Problem("not_allowed", f"{field} {why} {fix}", field) for field in fields)
    return merge_config(given, ours)


def own_claims(task: Task, ours: Mapping[str, Any]) -> set[str]:
    """The claims that the task mounts by itself. Those of the policies come back in our answer."""
    configs = (resources.get(OVERRIDES) or {} for resources in alternatives(task))
    return {claim for config in configs for claim in _claims(config)} - set(_claims(ours))


def _claims(config: Any) -> Iterator[str]:
    if isinstance(config, Mapping):
        if "claimName" in config:
            yield str(config["claimName"])
        config = list(config.values())
    if isinstance(config, list):
        for item in config:
            yield from _claims(item)


def _forbidden(given: Any, rule: Any, ours: Any, path: str) -> Iterator[str]:
    """The paths in `given` that `rule` does not allow and that do not repeat `ours`."""
    if rule is True or (given == ours and ours is not None) or (rule and given in ({}, [])):
        return
    if isinstance(given, Mapping) and given:
        rules = rule if isinstance(rule, Mapping) else {}
        for key, value in given.items():
            inner_rule = next((rules[pattern] for pattern in rules if fnmatchcase(str(key), pattern)), None)
            our_value = ours.get(key) if isinstance(ours, Mapping) else None
            yield from _forbidden(value, inner_rule, our_value, f"{path}.{key}")
    elif isinstance(given, list) and given:
        our_items = ours if isinstance(ours, list) else []
        for index, item in enumerate(given):
            # Only the job's own container is merged with ours; any other item must repeat one whole.
            is_merged = our_items and index == 0 and path.endswith(".containers")
            if item not in our_items:
                yield from _forbidden(item, rule, our_items[0] if is_merged else None, path)
    elif not (isinstance(given, str) and _allows_value(rule, given)):
        yield path


def _allows_value(rule: Any, value: str) -> bool:
    if isinstance(rule, re.Pattern):
        return bool(rule.fullmatch(value))
    return isinstance(rule, set) and value in rule
