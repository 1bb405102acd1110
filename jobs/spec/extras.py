"""The resource keys that pass to SkyPilot, each rebuilt from what was checked."""

import math
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from jobs.spec import schema
from jobs.spec.checker import NUMBER, SpecValue

PLACE = r"[a-z0-9][\w.:@/-]{0,199}"
_IMAGE = r"[a-z0-9][\w.:@/+-]{0,499}"
_GIGABYTES = {"m": 1 / Decimal(1024), "g": Decimal(1), "t": Decimal(1024)}
_MINUTES = {"m": 1, "h": 60, "d": 24 * 60, "w": 7 * 24 * 60}


def gigabytes(value: SpecValue) -> Decimal | None:
    """As in SkyPilot, GB and GiB are the same."""
    size = value.positive(rf"({NUMBER}) ?(?:(?P<unit>[mgt])i?b?)?\+?", "a size such as 64GB or 128GB+")
    return size and size.number * _GIGABYTES[size.unit or "g"]


def _disk_size(value: SpecValue) -> int | None:
    size = gigabytes(value)
    return None if size is None else math.ceil(size)


def _image(value: SpecValue) -> str | dict[str, str | None] | None:
    what = "an image's name, such as docker:ubuntu:22.04, with every <placeholder> filled in"
    if not value.is_mapping:
        return value.word(_IMAGE, what)
    by_region = value.pairs("REGION: IMAGE")
    return {region: image.word(_IMAGE, what) for region, image in by_region.items()}


def _ports(value: SpecValue) -> list[str]:
    what = "a port from 1 to 65535, a range such as 8000-8010, or a list of those"
    ports = []
    for item in value.items():
        if found := item.match(r"([0-9]{1,5})(?:-([0-9]{1,5}))?", what):
            first, last = int(found[1]), int(found[2] or found[1])
            if not 1 <= first <= last <= 65535:
                item.expected(what)
            ports.append(str(first) if first == last else f"{first}-{last}")
    return ports


def _recovery(value: SpecValue) -> str | dict[str, Any] | None:
    strategies = schema.RECOVERY["strategy"].values
    if not value.is_mapping:
        return value.choice(strategies)
    readers: dict[str, Callable[[SpecValue], Any]] = {
        "strategy": lambda part: part.choice(strategies),
        "max_restarts_on_errors": lambda part: part.integer(0, 1000),
        "recover_on_exit_codes": lambda part: sorted({code.integer(0, 255) or 0 for code in part.items()}),
    }
    return {name: readers[name](part) for name, part in value.known(schema.RECOVERY).items()}


def _autostop(value: SpecValue) -> bool | int | dict[str, Any] | None:
    if value.is_mapping:
        readers: dict[str, Callable[[SpecValue], Any]] = {
            "idle_minutes": lambda part: part.integer(0, 1_000_000),
            "down": SpecValue.boolean,
            "wait_for": lambda part: part.choice(schema.AUTOSTOP["wait_for"].values),
        }
        return {name: readers[name](part) for name, part in value.known(schema.AUTOSTOP).items()}
    found = value.match("([0-9]{1,6})([mhdw]?)|true|false|yes|no|on|off", "true, false or a time such as 30m")
    if found and found[1]:
        return int(found[1]) * _MINUTES[found[2].lower() or "m"]
    return value.boolean() if found else None


def _tpu_settings(value: SpecValue) -> dict[str, Any]:
    return {
        name: part.word(PLACE, "a name such as tpu-vm-base") if name == "runtime_version" else part.boolean()
        for name, part in value.known(schema.TPU).items()
    }


READERS: dict[str, Callable[[SpecValue], Any]] = {
    "accelerator_args": _tpu_settings,
    "disk_size": _disk_size,
    "disk_tier": lambda value: value.choice(schema.REQUEST["disk_tier"].values),
    "network_tier": lambda value: value.choice(schema.REQUEST["network_tier"].values),
    "image_id": _image,
    "ports": _ports,
    "job_recovery": _recovery,
    "autostop": _autostop,
}
