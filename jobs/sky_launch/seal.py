"""A signed note in a task that says which machines the policies granted it.

SkyPilot asks again for each attempt of a managed job, and for the platform's own launches. A name proves
nothing, and any client can say that it is the jobs controller, so only a task that fits its seal passes.
"""

import hashlib
import json
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from django.core import signing

from jobs.sky_launch.protocol import Task
from jobs.sky_launch.resources import OVERRIDES, OWN_CLOUDS, accelerator_of, alternatives, infra_of

KEY = "gpuplatform_seal"
CONTROLLER_ANNOTATIONS = ("skypilot-managed-job-id", "skypilot-managed-job-name")


@dataclass(frozen=True)
class Seal:
    granted: list[str]  # a digest of each alternative
    issued_at: int
    name: str
    job_id: int | None = None  # of the platform's own launch
    username: str = ""  # SkyPilot's name for whoever launched any other
    is_service: bool = False
    is_let_through: bool = False  # by warn mode, as its author wrote it


def sealed(
    task: Mapping[str, Any],
    job_id: int | None = None,
    username: str = "",
    is_service: bool = False,
    is_let_through: bool = False,
) -> Task:
    granted, name = sorted(_digests(task)), task.get("name", "")
    seal = Seal(granted, int(time.time()), name, job_id, username, is_service, is_let_through)
    signed = signing.Signer(salt=KEY).sign_object(asdict(seal))
    return {**task, "_metadata": {**task.get("_metadata", {}), KEY: signed}}


def seal_of(task: Mapping[str, Any]) -> Seal | None:
    """The task's seal, if it is ours and grants all that the task asks for."""
    try:
        seal = Seal(**signing.Signer(salt=KEY).unsign_object(str(task.get("_metadata", {}).get(KEY))))
    except signing.BadSignature:
        return None
    return seal if _digests(task) <= set(seal.granted) and not task.get("event_callback") else None


def _digests(task: Mapping[str, Any]) -> set[str]:
    return {_digest(resources, task.get("num_nodes") or 1) for resources in alternatives(task)}


def _digest(resources: Mapping[str, Any], nodes: int) -> str:
    """What policies decide, less what a recovery fills in: region, zone, a cluster's instance type."""
    infra = infra_of(resources)
    is_own_cluster = infra.cloud in OWN_CLOUDS
    gpu = accelerator_of(resources)
    # An instance type can bring GPUs that nothing else names.
    instance_type = None if is_own_cluster else resources.get("instance_type")
    # Running jobs carry digests of this list, so its items and their order must not change.
    facts = [
        nodes,
        infra.cloud,
        infra.region if is_own_cluster else None,
        str(gpu).upper() if gpu else instance_type,
        bool(resources.get("use_spot")),
        resources.get("priority"),
        resources["labels"],
        _without_controller_annotations(resources.get(OVERRIDES) or {}),
    ]
    return hashlib.sha256(json.dumps(facts, sort_keys=True, default=str).encode()).hexdigest()[:24]


def _without_controller_annotations(config: Any) -> Any:
    if not isinstance(config, Mapping):
        return config
    kept = {
        str(key): _without_controller_annotations(value)
        for key, value in config.items()
        if key not in CONTROLLER_ANNOTATIONS
    }
    return {key: value for key, value in kept.items() if value != {}}
