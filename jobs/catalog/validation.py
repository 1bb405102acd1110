"""What is wrong with a site's settings, whether they come from the organisation file or from a form."""

import re
from collections.abc import Collection, Iterable
from decimal import Decimal
from difflib import get_close_matches
from typing import Any

from jobs.catalog.addresses import checked_address
from jobs.catalog.placement import CLOUDS, KUBERNETES, LOCAL, OTHER_CLOUDS, SLURM

_INFRA = re.compile(r"k8s/[!-~]+|slurm/[\w.-]+(/[\w.-]+)?")
SHORT_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,59}")
_ZONE_NAME = re.compile(r"[a-z]+(-[a-z]+)+-\d[a-z0-9-]+")
_ZONE_ID = re.compile(r"[a-z]+\d+-[a-z0-9-]+")
# How each cloud writes a region, with an example. It stands in for prices that are not loaded yet.
_REGION_FORMS = {
    "aws": (r"[a-z]+(-[a-z]+)+-\d+", "us-east-1"),
    "gcp": (r"[a-z]+-[a-z]+\d+", "us-central1"),
    "azure": (r"[a-z0-9]+", "eastus"),
    "lambda": (r"[a-z]+(-[a-z]+)+-\d+", "us-east-1"),
    "nebius": (r"[a-z]+-[a-z]+\d+", "eu-north1"),
}


def cluster_name_error(name: str) -> str | None:
    if name.lower() == LOCAL and name != LOCAL:
        return "Write local in lower case for the local runner, or choose another name."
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


def regions_error(cloud: str, regions: Iterable[str], listed: Collection[str]) -> str | None:
    """`listed` are the regions in the cloud's prices, if it has any."""
    form, example = _REGION_FORMS.get(cloud, (".*", ""))
    for region in map(str.lower, regions):
        if listed and region not in listed:
            (meant,) = get_close_matches(region, listed, n=1, cutoff=0)
            return f"The prices of {cloud} list no region '{region}'. Did you mean '{meant}'?"
        if not listed and not re.fullmatch(form, region):
            return f"'{region}' is no region of {cloud}. Give names such as {example}."
    return None


def instance_types_error(cloud: str, names: Iterable[str], listed: Collection[str]) -> str | None:
    """`listed` are the instance types in the cloud's prices, if it has any."""
    known = {name.lower(): name for name in listed if name}
    for name in names:
        if known and name.lower() not in known:
            (meant,) = get_close_matches(name.lower(), known, n=1, cutoff=0)
            return f"The prices of {cloud} list no instance type '{name}'. Did you mean '{known[meant]}'?"
    return None


def discount_error(cloud: str, percent: Decimal) -> str | None:
    if percent and cloud in OTHER_CLOUDS:
        return f"{cloud} has no list prices to take it off. Name each price under usd_per_hour."
    return None


def zone_ids_error(cloud: str, zone_ids: Any) -> str | None:
    if zone_ids and cloud != "aws":
        return "Only aws has them."
    valid = isinstance(zone_ids, dict) and all(
        _ZONE_NAME.fullmatch(name) and _ZONE_ID.fullmatch(str(zone_id)) for name, zone_id in zone_ids.items()
    )
    return None if valid else "Give each zone's name and then its id, such as {us-east-1a: use1-az1}."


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
