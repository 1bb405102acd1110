"""How the clouds write providers, tags and units in FOCUS. Pure."""

import json
import re
from functools import lru_cache
from typing import Literal
from unicodedata import normalize

from jobs.catalog.placement import CLOUDS
from jobs.spec.model import COST_OWNER_LABEL

MACHINE_TAG = "skypilot-cluster-name"
CATEGORIES = ("usage", "purchase", "tax", "credit", "adjustment")
Kind = Literal["compute_usd", "disks_and_network_usd", "credits_usd"]

_PROVIDERS = {"amazon": "aws", "microsoft": "azure", "google": "gcp", "oracle": "oci", "digitalocean": "do"}
# AWS writes user:KEY, resourceTags/user:KEY or user_KEY, and Oracle NAMESPACE.KEY.
_TAG = re.compile(
    rf"(?P<prefix>.*[:/.]|(?:.*/|resource_tags_)?user_)?"
    rf"(?:(?P<owner>{COST_OWNER_LABEL})|{MACHINE_TAG.replace('-', '[-_]')})"
)
_OF_THE_RESOURCE = ("user", "resource")
_HOURS = ("hours", "hour", "hrs", "1 hour")
# These bill a machine's cores, memory and GPUs apart, so their hours do not add up to a machine's.
_BILL_BY_COMPONENT = ("gcp", "oci", "nebius")


@lru_cache(maxsize=256)
def provider_of(name: str) -> str:
    """Our name for it: `Amazon Web Services, Inc.` is aws."""
    name = " ".join(normalize("NFKC", name).lower().split()).rstrip(".")
    first_word = re.split("[ ,]", name)[0]
    return _PROVIDERS.get(first_word, first_word if first_word in CLOUDS else name[:100])


@lru_cache(maxsize=4096)
def owner_and_machine(tags: str) -> tuple[str, str]:
    """From a JSON object, or from Google Cloud's list of keys and values. Raises ValueError for all else."""
    try:
        parsed = json.loads(tags)
        if isinstance(parsed, list):
            parsed = {tag.get("Key") or tag["key"]: tag.get("Value", tag.get("value")) for tag in parsed}
        named = [(_TAG.fullmatch(key.strip().lower()), value) for key, value in parsed.items()]
    except (AttributeError, KeyError, TypeError, RecursionError):
        raise ValueError(tags) from None
    ours = [(key, str(value).strip()) for key, value in named if key and value not in (None, "")]
    # The last one wins, and a resource's own tag goes before one that it inherits from its account.
    ours.sort(key=lambda tag: (tag[0]["prefix"] or "user").startswith(_OF_THE_RESOURCE))
    values = {bool(key["owner"]): value for key, value in ours}
    return values.get(True, ""), values.get(False, "").lower()


@lru_cache(maxsize=4096)
def kind_of(category: str, service_category: str, unit: str) -> Kind:
    """The clouds file a machine's disks and traffic under Compute too, so the unit tells them apart."""
    if category != "usage":
        return "credits_usd"
    is_timed = not unit or re.search(r"hour|hrs|second|minute|^h$", unit.lower())
    is_compute = service_category.lower() in ("", "compute", "ai and machine learning")
    return "compute_usd" if is_timed and is_compute else "disks_and_network_usd"


def counts_machine_hours(provider: str, unit: str) -> bool:
    return unit.lower() in _HOURS and provider not in _BILL_BY_COMPONENT
