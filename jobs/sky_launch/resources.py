"""The `resources` of a task, in the several ways that SkyPilot writes them."""

from collections.abc import Mapping
from dataclasses import replace
from decimal import Decimal
from typing import Any

from jobs.catalog.placement import VirtualInstanceType
from jobs.spec.infra import Infra
from jobs.spec.model import Accelerator

OVERRIDES = "_cluster_config_overrides"
GROUPS = ("any_of", "ordered")
OWN_CLOUDS = ("k8s", "slurm")


def alternatives(task: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Each acceptable set of resources, whole, with the task's `config` as its overrides."""
    resources = task.get("resources") or {}
    shared = {key: value for key, value in resources.items() if key not in GROUPS}
    config = {key: value for key, value in (task.get("config") or {}).items() if key != "hooks"}
    if config:
        shared[OVERRIDES] = config
    return [
        {**shared, **entry, "labels": {**(shared.get("labels") or {}), **(entry.get("labels") or {})}}
        for entry in resources.get("any_of") or resources.get("ordered") or [{}]
    ]


def infra_of(resources: Mapping[str, Any]) -> Infra:
    """From `infra`, or else from the older keys `cloud`, `region` and `zone`."""
    if resources.get("infra"):
        infra = Infra.parse(resources["infra"])
    else:
        infra = Infra.from_parts(*(str(resources.get(key) or "") for key in ("cloud", "region", "zone")))
    return replace(infra, cloud=infra.cloud and infra.cloud.lower())


def accelerator_of(resources: Mapping[str, Any]) -> Accelerator | None:
    virtual = VirtualInstanceType.parse(resources.get("instance_type") or "")
    if virtual and virtual.accelerator:
        return virtual.accelerator
    written = resources.get("accelerators") or resources.get("gpus")
    if not written:
        return None
    if isinstance(written, str):
        name, _, count = written.partition(":")
    else:
        ((name, count),) = written.items()
    return Accelerator(str(name), Decimal(str(count or 1)))
