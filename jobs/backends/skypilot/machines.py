"""Which machines a cluster had. Never their price: SkyPilot reprices the past from today's catalog."""

import base64
import io
import pickle
import re
from decimal import Decimal
from typing import Any

from sky.clouds import Kubernetes
from sky.utils.common_utils import make_cluster_name_on_cloud

from jobs.backends.skypilot.server import Record
from jobs.catalog.placement import KUBERNETES, Placement, VirtualInstanceType
from jobs.spec.model import Accelerator

NUMBER = r"\d+(?:\.\d+)?"


class _Inert:
    """Stands in for each class that a pickle names, and keeps the attributes."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        if isinstance(state, dict):
            vars(self).update(state)


class _InertUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type:
        return type(name, (_Inert,), {})


def resources_of(row: Record) -> Record:
    """Zone, spot and labels come only inside a pickle. Read this way, it can run no code here."""
    resources = _InertUnpickler(io.BytesIO(base64.b64decode(row["resources"]))).load()
    return {name.lstrip("_"): value for name, value in getattr(resources, "__dict__", {}).items()}


def placement_of(row: Record) -> Placement:
    """From a row of the cluster history."""
    resources = resources_of(row)
    instance_type = resources.get("instance_type") or ""
    # The server looks the GPUs up in its catalog, where a retired instance type is missing.
    gpus = re.search(rf"'([^']+)': ({NUMBER})", f"{row.get('accelerators')} {resources.get('accelerators')}")
    accelerator = Accelerator(gpus[1], Decimal(gpus[2])) if gpus else None
    if accelerator is None and (virtual := VirtualInstanceType.parse(instance_type)):
        accelerator = virtual.accelerator
    return Placement(
        cloud=_cloud(type(resources["cloud"]).__name__ if resources.get("cloud") else ""),
        region=resources.get("region") or "",
        zone=resources.get("zone") or "",
        instance_type=instance_type,
        nodes=row["num_nodes"] or 1,
        accelerator=accelerator.name if accelerator else "",
        gpus_per_node=accelerator.count if accelerator else Decimal(0),
        spot=bool(resources.get("use_spot")),
    )


def pod_prefix_of(row: Record) -> str:
    """What the names of a cluster's Pods begin with. The server lists that for no replica or pool worker."""
    if not row.get("user_hash") or placement_of(row).cloud != KUBERNETES:
        return ""
    suffix = f"-{row['user_hash']}"
    length = Kubernetes.max_cluster_name_length() - len(suffix)
    return f"{make_cluster_name_on_cloud(row['name'], length, add_user_hash=False)}{suffix}"


def listed_placement_of(task: Record) -> Placement:
    """From the job list, which only describes it: `2x[spot](gpus=H100:8, cpus=192, p5.48xlarge, ...)`."""
    known = {key: str(value) for key, value in task.items() if value not in (None, "-")}
    text = known.get("cluster_resources_full") or known.get("resources", "")
    nodes = re.match(r"(\d+)x", text)
    gpus = re.search(rf"(?:gpus=|\[)(?!CPU:)([\w.-]+):({NUMBER})", text)
    instance_type = re.search(r"[( ]([\w.-]+), (?:image_id|disk)=", text)
    return Placement(
        cloud=_cloud(known.get("cloud", "")),
        region=known.get("region", ""),
        zone=known.get("zone", ""),
        instance_type=instance_type[1] if instance_type else "",
        nodes=int(nodes[1]) if nodes else 1,
        accelerator=gpus[1] if gpus else "",
        gpus_per_node=Decimal(gpus[2] if gpus else 0),
        spot="[spot]" in text.lower(),
    )


def _cloud(name: str) -> str:
    return {"kubernetes": "k8s", "": "unknown"}.get(name.lower(), name.lower())
