"""`resources` and `cloud`, as the kinds of node that a job accepts."""

import re
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any

from gpuplatform.core.money import parse_dollars
from gpuplatform.formats.spelling import shown
from gpuplatform.formats.yamlnodes import Scalar, Sequence, is_empty
from jobs.spec import extras, schema
from jobs.spec.checker import NUMBER, SpecValue
from jobs.spec.gpu_memory import BY_MEMORY
from jobs.spec.infra import Infra
from jobs.spec.model import Accelerator, Amount, Request, Spot

MAX_REQUESTS = 64
MAX_GPUS_PER_NODE = 1024
MAX_HOURLY_COST = 10**9
_ACCELERATOR = re.compile(rf"({BY_MEMORY}|[A-Za-z][\w.-]{{0,59}})(?: ?: ?({NUMBER}))?", re.ASCII)
_SKY_NAMES = {name: name for name in (*schema.CLOUDS, "slurm", "local")} | {schema.CHEAPEST: ""}


def read_requests(
    resources: Mapping[str, SpecValue], cloud: SpecValue | None
) -> tuple[tuple[Request, ...], bool]:
    """The requests, and whether their order is a preference."""
    pinned = _read_place(cloud) if cloud else {}  # the top-level `cloud` holds for every alternative
    _read_fields(resources, pinned)  # for its problems, also those of a key that is overridden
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
        inherited = {name: value for name, value in resources.items() if name not in override}
        fields = pinned | _read_fields(inherited, pinned) | _read_fields(override, pinned)
        requests += _requests(fields)
        culprit = alternatives or gpus
        if culprit and len(requests) > MAX_REQUESTS:
            culprit.report("too_large", f"resources has over {MAX_REQUESTS} alternatives. Keep fewer.")
            break
    return tuple(requests), listed or "ordered" in resources


def _requests(fields: dict[str, Any]) -> list[Request]:
    use_spot = fields.pop("use_spot", fields.get("cloud") is None)
    accelerators = fields.pop("accelerators", None) or [None]
    passed = {name: fields.pop(name) for name in extras.READERS if name in fields}
    spot = Spot.ALLOWED if use_spot else Spot.NEVER
    return [Request(accelerator, spot=spot, extras=passed, **fields) for accelerator in accelerators]


def _read_fields(values: Mapping[str, SpecValue], pinned: Mapping[str, str]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    place = dict(pinned)
    for name, value in values.items():
        if name in ("accelerators", "gpus"):
            if "accelerators" in fields:
                value.report("conflict", "gpus is another name for accelerators. Keep one of the two.")
            fields["accelerators"] = _read_accelerators(value)
            value.lines.setdefault("resources.accelerators", value.line)
        elif name in ("infra", "cloud", "region", "zone"):
            found = _read_place(value) if name in ("infra", "cloud") else {name: _read_name(value)}
            for part, text in found.items():
                if text and place.setdefault(part, text) != text:
                    both = f"{shown(text)} here and {shown(place[part])} elsewhere"
                    value.report("conflict", f"The {part} is {both}. Keep one.")
                fields[part] = text
            value.lines.setdefault("cloud", value.line)
        elif name == "instance_type":
            fields[name] = _read_name(value)
        elif name == "cpus":
            cpus = value.positive(rf"({NUMBER})\+?", "a number such as 16 or 16+")
            fields[name] = cpus and Amount(cpus.number)
        elif name == "memory":
            size = extras.gigabytes(value)
            fields["memory_gb"] = size and Amount(size)
        elif name == "max_hourly_cost":
            fields[name] = _read_dollars(value)
        elif name == "use_spot":
            fields[name] = value.boolean()
        elif name in extras.READERS:
            fields[name] = extras.READERS[name](value)
    return fields


def _read_dollars(value: SpecValue) -> Decimal | None:
    with suppress(ValueError):
        amount = parse_dollars(value.node.keyword if isinstance(value.node, Scalar) else "")
        if 0 < amount < MAX_HOURLY_COST:
            return amount
    value.expected("dollars above zero, such as 12.50")
    return None


def _read_name(value: SpecValue) -> str:
    return value.word(extras.PLACE, "the provider's name for it, with no spaces") or ""


def _read_place(value: SpecValue) -> dict[str, str]:
    """The parts of CLOUD/REGION/ZONE that are pinned."""
    what = f"{schema.CHEAPEST}, a cloud ({', '.join(schema.CLOUDS)}), a cluster's name or CLOUD/REGION/ZONE"
    written = value.word(r"(?=.{1,200}$)(\*|\w[\w.:@-]*)(/(\*|\w[\w.:@-]*))*(?<!\.)/?", what)
    if not written:
        return {}
    infra = Infra.parse(written.rstrip("/"))
    if "/" in (infra.zone or ""):
        value.expected(what)
    cloud = infra.cloud and _SKY_NAMES.get(infra.cloud.lower(), infra.cloud)
    parts = {"cloud": cloud, "region": infra.region, "zone": infra.zone}
    return {part: text for part, text in parts.items() if text}


def _read_accelerators(value: SpecValue) -> list[Accelerator]:
    if isinstance(value.node, Scalar) and value.node.keyword.lower() == "none":
        return []
    if value.is_mapping:
        written = [
            name if is_empty(item.node) else f"{name}:{item.text()}"
            for name, item in value.pairs("H100: 8").items()
        ]
    else:
        written = [item.node.keyword if isinstance(item.node, Scalar) else "" for item in value.items()]
    accelerators = []
    for text in written:
        found = _ACCELERATOR.fullmatch(text.strip())
        accelerator = found and Accelerator(found[1], Decimal(found[2] or 1))
        if accelerator and 0 < accelerator.count <= MAX_GPUS_PER_NODE:
            accelerators.append(accelerator)
        else:
            message = (
                f"{shown(text)} is not an accelerator. Write TYPE:COUNT with a count above 0 and up to "
                f"{MAX_GPUS_PER_NODE}, such as H100:8, {{A100:8, H100:8}} for any of several, or 80GB+:8."
            )
            value.report("invalid", message)
    return list(dict.fromkeys(accelerators))
