"""The `resources` of a task, in the several ways that SkyPilot writes them."""

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from jobs.spec.model import Accelerator

OVERRIDES = "_cluster_config_overrides"
GROUPS = ("any_of", "ordered")
OWN_CLOUDS = ("k8s", "slurm")
# On Kubernetes and Slurm an instance type is a request in disguise: 4CPU--16GB--H200:8.
VIRTUAL_TYPE = re.compile(r"(?P<cpus>[\d.]+)CPU--(?P<memory>[\d.]+)GB(--(?P<accelerator>.+))?")


def alternatives(task: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Each acceptable set of resources, whole, with the task's `config` as its overrides."""
    resources = task.get("resources") or {}
    shared = {key: value for key, value in resources.items() if key not in GROUPS}
    if config := {key: value for key, value in (task.get("config") or {}).items() if key != "hooks"}:
        shared[OVERRIDES] = config
    return [
        {**shared, **entry, "labels": {**(shared.get("labels") or {}), **(entry.get("labels") or {})}}
        for entry in resources.get("any_of") or resources.get("ordered") or [{}]
    ]


def infra_of(resources: Mapping[str, Any]) -> tuple[str | None, str | None, str | None]:
    """Cloud, region and zone."""
    if resources.get("infra"):
        cloud, _, rest = resources["infra"].partition("/")
        # The name of a Kubernetes context may hold slashes.
        region, _, zone = (rest, "", "") if cloud.lower() in ("k8s", "kubernetes") else rest.partition("/")
    else:
        cloud, region, zone = (str(resources.get(key) or "") for key in ("cloud", "region", "zone"))
    cloud = "k8s" if cloud.lower() == "kubernetes" else cloud.lower()
    cloud, region, zone = (None if part in ("", "*") else part for part in (cloud, region, zone))
    return cloud, region, zone


def accelerator_of(resources: Mapping[str, Any]) -> Accelerator | None:
    virtual = VIRTUAL_TYPE.fullmatch(resources.get("instance_type") or "")
    written = (virtual and virtual["accelerator"]) or resources.get("accelerators") or resources.get("gpus")
    if not written:
        return None
    if isinstance(written, str):
        name, _, count = written.partition(":")
    else:
        ((name, count),) = written.items()
    return Accelerator(str(name), Decimal(str(count or 1)))
