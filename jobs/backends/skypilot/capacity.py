"""A cluster's GPUs as SkyPilot reads them, from `sinfo` and `squeue` or from the Pods of all namespaces."""

import re
from collections.abc import Iterator
from functools import cache

from django.conf import settings

from jobs.backends.base import BackendError
from jobs.backends.nodes import Node
from jobs.backends.skypilot.server import Record, Server
from jobs.catalog.placement import SLURM
from jobs.spec.infra import Infra

SECONDS = 40
UNNAMED = "GPU"  # SkyPilot's own word for a GRES without a type
# A node may be powered down (~), powering up (#) or down (%, !). Any other flag keeps new jobs off it.
_TAKES_JOBS = re.compile(r"(idle|mix|alloc|comp)[~#%!]?")
_DEVICES = re.compile(r"\(IDX:[^)]*\)")
_GPUS_USED = re.compile(r"(?:^|,)gpu(?::[^:,]*)?:([0-9]+)(?=,|$)")  # SkyPilot counts a node's first type.
# Apart from the backend's, so that a cluster which hangs holds up no poll of jobs.
_server = cache(Server)


def read_nodes(infra: Infra) -> list[Node]:
    server = _server(settings.SKYPILOT_API_SERVER_ENDPOINT, settings.SKYPILOT_SERVICE_ACCOUNT_TOKEN)
    try:
        if infra.cloud == SLURM:
            rows = server.call("/slurm_node_info", SECONDS, slurm_cluster_name=infra.region)
            nodes = list(_slurm_nodes(rows, infra.zone))
        else:
            reply = server.call("/kubernetes_node_info", SECONDS, context=infra.region)
            nodes = list(_kubernetes_nodes(reply["node_info_dict"]))
    except (LookupError, TypeError, AttributeError):
        raise BackendError("SkyPilot's list of nodes has a form that this release cannot read.") from None
    if not nodes:  # SkyPilot also answers so when Slurm timed out.
        raise BackendError(f"SkyPilot lists no nodes for {infra}.")
    return [node for node in nodes if node.gpus]


def _slurm_nodes(rows: list[Record], partition: str | None) -> Iterator[Node]:
    for row in rows:
        if partition and partition not in row["partition"].replace("*", "").split(","):
            continue
        state, free = row["node_state"], _free_on_slurm(row)
        yield Node(
            accelerator=row["gpu_type"] or UNNAMED,
            gpus=row["total_gpus"],
            free=free,
            # With a minus, the scheduler keeps what is left of it for a job that waits.
            is_open=bool(_TAKES_JOBS.fullmatch(state)) or (state == "mix-" and free == 0),
            free_cpus=row.get("free_vcpus"),
            free_memory_gb=row.get("free_alloc_memory_gb"),
        )


def _free_on_slurm(row: Record) -> int | None:
    """SkyPilot's own count can miss held GPUs, so a busy node needs the `gres_used` that our plugin adds."""
    if used := _GPUS_USED.search(_DEVICES.sub("", row.get("gres_used") or "")):
        return max(0, int(row["total_gpus"]) - int(used[1]))
    is_certain = row["node_state"].startswith("idle") or not row["free_gpus"]
    return int(row["free_gpus"]) if is_certain else None


def _kubernetes_nodes(rows: dict[str, Record]) -> Iterator[Node]:
    for row in rows.values():
        free = row["free"]["accelerators_available"]
        is_tainted = any(not taint.get("tolerated") for taint in row.get("taints") or [])
        yield Node(
            accelerator=row["accelerator_type"] or UNNAMED,
            # Devices that have failed are not allocatable, and would pass for held.
            gpus=row["total"].get("accelerator_allocatable", row["total"]["accelerator_count"]),
            free=None if free < 0 else free,  # SkyPilot may not list the Pods of all namespaces.
            is_open=row["is_ready"] and not row["is_cordoned"] and not is_tainted,
            free_cpus=row.get("cpu_free"),
            free_memory_gb=row.get("memory_free_gb"),
        )
