"""What is wrong with the settings that a site injects into its jobs."""

import re
from collections.abc import Iterator
from typing import Any

import yaml

from gpuplatform.core.problems import Refusal
from gpuplatform.formats import yamlfiles
from jobs.spec import extras
from jobs.spec.checker import SpecValue

# Those that change neither the offer nor who is billed.
INJECTED_RESOURCES = ("disk_size", "disk_tier", "image_id", "job_recovery", "network_tier", "ports")
INJECTED_CONFIG = ("azure", "docker", "gcp", "kubernetes", "nvidia_gpus", "slurm", "ssh")

_ENV_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")

# The parts of a Pod that the platform reads or adds to: {} stands for a mapping, and [{}] for a list of them.
_CONTAINER: dict[str, Any] = {
    "env": [{}],
    "envFrom": [{}],
    "volumeMounts": [{}],
    "securityContext": {},
    "resources": {"limits": {}, "requests": {}},
}
_POD = {
    "metadata": {"labels": {}, "annotations": {}},
    "spec": {
        "containers": [_CONTAINER],
        "initContainers": [_CONTAINER],
        "volumes": [{}],
        "tolerations": [{}],
        "imagePullSecrets": [{}],
        "nodeSelector": {},
    },
}
_CONFIG: dict[str, Any] = {key: {} for key in INJECTED_CONFIG}
_CONFIG["kubernetes"] = _CONFIG["ssh"] = {"pod_config": _POD}
_INJECT = {"envs": {}, "resources": {}, "config": _CONFIG}


def inject_error(inject: Any) -> str | None:
    if not isinstance(inject, dict) or set(inject) - set(_INJECT):
        return "Give a mapping with any of envs, resources and config."
    if error := next(_shape_errors(inject, _INJECT, ()), None):
        return error
    for name, value in inject.get("envs", {}).items():
        if not _ENV_NAME.fullmatch(name) or not isinstance(value, str):
            return f"envs.{name} must be a variable's name with one text as its value."
    for part, allowed in (("resources", INJECTED_RESOURCES), ("config", INJECTED_CONFIG)):
        for key in inject.get(part, {}):
            if key not in allowed:
                return f"{part}.{key} cannot be injected. These can: {', '.join(allowed)}."
    return _resources_error(inject.get("resources", {}))


def _shape_errors(value: Any, shape: Any, path: tuple[str, ...]) -> Iterator[str]:
    place = ".".join(path)
    if isinstance(shape, list):
        if not isinstance(value, list):
            yield f"{place} must be a list. Start each item with a hyphen."
            return
        for index, item in enumerate(value):
            yield from _shape_errors(item, shape[0], (*path, str(index)))
    elif not isinstance(value, dict):
        yield f"{place} must be a mapping."
    elif shape is _CONTAINER["resources"] and set(value) - set(shape):
        yield f"{place} takes only {', '.join(shape)}."
    else:
        for key in shape:
            if key in value:
                yield from _shape_errors(value[key], shape[key], (*path, key))


def _resources_error(resources: dict[str, Any]) -> str | None:
    """They are held to the rules of a job's own resources."""
    try:
        root = yamlfiles.load(yaml.safe_dump(resources)).root
    except Refusal as refusal:
        return refusal.problems[0].message
    assert root is not None
    written = SpecValue(root, line=1, problems=[], lines={}, path=("resources",))
    for name, value in written.known(INJECTED_RESOURCES).items():
        extras.READERS[name](value)
    return written.problems[0].message if written.problems else None
