"""`resources` and `cloud`, as the kinds of node that a job accepts."""

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from gpuplatform.formats.yamlfiles import Scalar, Sequence, is_empty
from jobs.spec import extras, schema
from jobs.spec.checker import NUMBER, SpecValue, shown
from jobs.spec.infra import Infra
from jobs.spec.model import Accelerator, Amount, Request, Spot

MAX_REQUESTS = 64
MAX_GPUS_PER_NODE = 1024
_ACCELERATOR = re.compile(rf"([A-Za-z][\w.-]{{0,59}})(?: ?: ?({NUMBER}))?", re.ASCII)
_SKY_NAMES = {name: name for name in (*schema.CLOUDS, "slurm", "local")} | {schema.CHEAPEST: ""}


def read_requests(
    resources: Mapping[str, SpecValue], cloud: SpecValue | None
) -> tuple[tuple[Request, ...], bool]:
    """The requests, and whether their order is a preference."""
    everywhere = _read_place(cloud) if cloud else {}
    _read_fields(resources, everywhere)  # for its problems, also those of a key that is overridden
    if "any_of" in resources and "ordered" in resources:
        resources["ordered"].report("conflict", "resources has both any_of and ordered. Keep one.")
    alternatives = resources.get("ordered") or resources.get("any_of")
    overrides = [item.known(schema.REQUEST) for item in (alternatives.items() if alternatives else [])]
    gpus = resources.get("accelerators") or resources.get("gpus")
    listed = gpus is not None and isinstance(gpus.node, Sequence) and len(gpus.node.items) > 1
    if gpus and listed and "any_of" in resources:
        message = "A list of accelerators is a preference, and any_of has none. Write {A, B}, or use ordered."
        gpus.report("conflict", message)

    requests: list[Request] = []
    for override in overrides or [{}]:
        # A key is overridden whole: `infra: gcp` keeps no region of `infra: aws/us-east-1`.
        inherited = {name: entry for name, entry in resources.items() if name not in override}
        requests += _requests(
            everywhere | _read_fields(inherited, everywhere) | _read_fields(override, everywhere)
        )
        if len(requests) > MAX_REQUESTS and (culprit := alternatives or gpus):
            culprit.report("too_large", f"resources has over {MAX_REQUESTS} alternatives. Keep fewer.")
            break
    return tuple(requests), listed or "ordered" in resources


def _requests(fields: dict[str, Any]) -> list[Request]:
    use_spot = fields.pop("use_spot", fields.get("cloud") is None)
    accelerators = fields.pop("accelerators", None) or [None]
    passed = {name: fields.pop(name) for name in extras.READERS if name in fields}
    spot = Spot.ALLOWED if use_spot else Spot.NEVER
    return [Request(accelerator, spot=spot, extras=passed, **fields) for accelerator in accelerators]


def _read_fields(entries: Mapping[str, SpecValue], everywhere: Mapping[str, str]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    place = dict(everywhere)
    for name, entry in entries.items():
        if name in ("accelerators", "gpus"):
            if "accelerators" in fields:
                entry.report("conflict", "gpus is another name for accelerators. Keep one of the two.")
            fields["accelerators"] = _read_accelerators(entry)
            entry.lines.setdefault("resources.accelerators", entry.line)
        elif name in ("infra", "cloud", "region", "zone"):
            found = _read_place(entry) if name in ("infra", "cloud") else {name: _read_name(entry)}
            for part, value in found.items():
                if value and place.setdefault(part, value) != value:
                    message = (
                        f"The {part} is {shown(value)} here and {shown(place[part])} elsewhere. Keep one."
                    )
                    entry.report("conflict", message)
                fields[part] = value
            entry.lines.setdefault("cloud", entry.line)
        elif name == "instance_type":
            fields[name] = _read_name(entry)
        elif name == "cpus":
            cpus = entry.positive(rf"({NUMBER})\+?", "a number such as 16 or 16+")
            fields[name] = cpus and Amount(cpus[0])
        elif name == "memory":
            size = extras.gigabytes(entry)
            fields["memory_gb"] = size and Amount(size)
        elif name == "max_hourly_cost":
            cost = entry.positive(rf"\$?({NUMBER})", "dollars above zero, such as 12.50")
            fields[name] = cost and cost[0]
        elif name == "use_spot":
            fields[name] = entry.boolean()
        elif name in extras.READERS:
            fields[name] = extras.READERS[name](entry)
    return fields


def _read_name(entry: SpecValue) -> str:
    return entry.word(extras.PLACE, "the provider's name for it, with no spaces") or ""


def _read_place(entry: SpecValue) -> dict[str, str]:
    """The parts of CLOUD/REGION/ZONE that are pinned."""
    what = f"{schema.CHEAPEST}, a cloud ({', '.join(schema.CLOUDS)}), a cluster's name or CLOUD/REGION/ZONE"
    written = entry.word(r"(?=.{1,200}$)(\*|\w[\w.:@-]*)(/(\*|\w[\w.:@-]*))*(?<!\.)/?", what)
    if not written:
        return {}
    infra = Infra.parse(written.rstrip("/"))
    if "/" in (infra.zone or ""):
        entry.expected(what)
    cloud = infra.cloud and _SKY_NAMES.get(infra.cloud.lower(), infra.cloud)
    parts = {"cloud": cloud, "region": infra.region, "zone": infra.zone}
    return {part: value for part, value in parts.items() if value}


def _read_accelerators(entry: SpecValue) -> list[Accelerator]:
    if isinstance(entry.node, Scalar) and entry.node.keyword.lower() == "none":
        return []
    if entry.is_mapping:
        written = [
            name if is_empty(item.node) else f"{name}:{item.text()}"
            for name, item in entry.entries("H100: 8").items()
        ]
    else:
        written = [item.node.keyword if isinstance(item.node, Scalar) else "" for item in entry.items()]
    accelerators = []
    for text in written:
        found = _ACCELERATOR.fullmatch(text.strip())
        if found and 0 < (count := Decimal(found[2] or 1)) <= MAX_GPUS_PER_NODE:
            accelerators.append(Accelerator(found[1], count))
        else:
            message = (
                f"{shown(text)} is not an accelerator. Write TYPE:COUNT with a count above 0 and up to "
                f"{MAX_GPUS_PER_NODE}, such as H100:8, or {{A100:8, H100:8}} for any of several."
            )
            entry.report("invalid", message)
    return list(dict.fromkeys(accelerators))
