"""What is wrong with a site's settings, whether they come from the organisation file or from a form."""

import re
from typing import Any

from jobs.catalog.addresses import checked_address
from jobs.catalog.placement import CLOUDS, KUBERNETES, LOCAL, SLURM

# Those that change neither the offer nor who is billed.
INJECTED_RESOURCES = ("disk_size", "disk_tier", "image_id", "job_recovery", "network_tier", "ports")
INJECTED_CONFIG = ("azure", "docker", "gcp", "kubernetes", "nvidia_gpus", "slurm", "ssh")

_INFRA = re.compile(r"k8s/[!-~]+|slurm/[\w.-]+(/[\w.-]+)?")
SHORT_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,59}")
_ENV_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def cluster_name_error(name: str) -> str | None:
    taken = name.lower() in (*CLOUDS, KUBERNETES, "kubernetes", SLURM, "cheapest")
    return f"'{name}' already means something in a job's cloud. Try '{name}-1'." if taken else None


def infra_error(name: str, infra: str) -> str | None:
    if name == LOCAL:
        return "The local runner has no infra. Leave it out." if infra else None
    return None if _INFRA.fullmatch(infra) else "Give k8s/CONTEXT, slurm/NAME or slurm/NAME/PARTITION."


def names_error(names: Any, example: str) -> str | None:
    valid = isinstance(names, list) and all(
        isinstance(name, str) and SHORT_NAME.fullmatch(name) for name in names
    )
    return None if valid else f"Give a list of names, such as {example}."


def zone_ids_error(zone_ids: Any) -> str | None:
    valid = isinstance(zone_ids, dict) and not names_error([*zone_ids, *zone_ids.values()], "")
    return None if valid else "Give each zone's id, such as {us-east-1a: use1-az1}."


def cache_error(text: str, cloud: str) -> str | None:
    if not text or not cloud:
        return None
    if cloud == LOCAL:
        return "The local runner keeps its caches under the platform's home. Leave this out."
    try:
        checked_address(text, cloud, allow_bucket=cloud not in (KUBERNETES, SLURM))
    except ValueError as error:
        return str(error)
    return None


def inject_error(inject: Any) -> str | None:
    if not isinstance(inject, dict) or set(inject) - {"envs", "resources", "config"}:
        return "Give a mapping with any of envs, resources and config."
    for part, settings in inject.items():
        if not isinstance(settings, dict):
            return f"{part} must be a mapping."
    for name, value in inject.get("envs", {}).items():
        if not _ENV_NAME.fullmatch(name) or not isinstance(value, str):
            return f"envs.{name} must be a variable's name with one text as its value."
    for part, allowed in (("resources", INJECTED_RESOURCES), ("config", INJECTED_CONFIG)):
        for key in inject.get(part, {}):
            if key not in allowed:
                return f"{part}.{key} cannot be injected. These can: {', '.join(allowed)}."
    for key, settings in inject.get("config", {}).items():
        if not isinstance(settings, dict):
            return f"config.{key} must be a mapping."
    return None
