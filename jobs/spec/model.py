"""A job spec once it has been read and checked."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from decimal import Decimal
from enum import StrEnum
from typing import Any

from gpuplatform.core.money import plain
from gpuplatform.formats.yamlschema import line_of

COST_OWNER_LABEL = "showback_cost_owner_ref"
DEV_LABEL = "dev"
RESERVED_LABEL = re.compile(r"kueue\.x-k8s\.io/|skypilot|ray-", re.IGNORECASE)  # matches a key's start


class Priority(StrEnum):
    """Highest first."""

    EMERGENCY = "emergency"
    INTERACTIVE = "interactive"
    AUTOMATED = "automated-low-priority"
    LOWEST = "lowest"


class Spot(StrEnum):
    NEVER = "never"
    ALLOWED = "allowed"  # the cheaper of spot and on-demand wins
    ONLY = "only"  # what `use_spot: true` means to `sky launch`


@dataclass(frozen=True)
class Accelerator:
    name: str  # as written, a type or a memory such as 80GB+; offers match it without regard to case
    count: Decimal  # on each node

    def __str__(self) -> str:
        return f"{self.name}:{plain(self.count)}"


@dataclass(frozen=True)
class Amount:
    value: Decimal
    exact: bool = False  # only `sky launch` asks for an exact amount; a spec gives a minimum


@dataclass(frozen=True)
class Request:
    """One acceptable kind of node. A set of accelerators, `any_of` and `ordered` each give several."""

    accelerator: Accelerator | None = None
    cloud: str | None = None  # a cloud, a cluster's name, or SkyPilot's `k8s` or `slurm`; None is cheapest
    region: str | None = None  # with `k8s` the context, with `slurm` the cluster
    zone: str | None = None
    instance_type: str | None = None
    cpus: Amount | None = None
    memory_gb: Amount | None = None
    spot: Spot = Spot.ALLOWED
    max_hourly_cost: Decimal | None = None
    # Checked SkyPilot resource keys that do not affect the choice of offer, such as disk_size and ports.
    extras: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Mount:
    source: str  # a bucket address or the submitter's own path, with $VARs expanded
    options: Mapping[str, Any] = field(default_factory=dict)  # the rest of the long form, such as mode

    @property
    def is_local(self) -> bool:
        return bool(self.source) and "://" not in self.source


@dataclass(frozen=True)
class VolumeMount:
    name: str  # of a SkyPilot volume
    sub_path: str = ""


@dataclass(frozen=True)
class Repository:
    """A git workdir. The job fetches it itself, so that the server's git and its keys play no part."""

    url: str
    ref: str = "HEAD"


@dataclass(frozen=True)
class Spec:
    name: str
    run: str
    requests: tuple[Request, ...] = (Request(),)
    ordered: bool = False  # the requests are a preference, which beats price
    num_nodes: int = 1
    setup: str = ""
    setup_once: bool = False
    scheduling_timeout: str | None = None  # as SkyPilot takes it: seconds, or a number and its unit
    max_duration: timedelta | None = None  # of holding machines
    max_cost: Decimal | None = None  # in dollars, for the whole job
    priority: Priority | None = None  # None: not written
    labels: Mapping[str, str] = field(default_factory=dict)
    envs: Mapping[str, str] = field(default_factory=dict, repr=False)
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    # The field of each name that was written with no value. Until the launch, `secrets` has it as <hidden>.
    stored: Mapping[str, str] = field(default_factory=dict)
    workdir: str | None = None
    loose_files: frozenset[str] = frozenset()  # attached files that go into `workdir`, which was not written
    repository: Repository | None = None
    mounts: Mapping[str, Mount] = field(default_factory=dict)  # by path on the job
    volumes: Mapping[str, VolumeMount] = field(default_factory=dict)  # likewise
    hooks: tuple[Mapping[str, Any], ...] = ()  # checked items of SkyPilot's `config.hooks`
    lines: Mapping[str, int] = field(default_factory=dict, compare=False)  # by dotted field

    @property
    def is_dev(self) -> bool:
        return self.labels.get(DEV_LABEL, "").lower() == "true"

    def line_of(self, dotted_field: str) -> int | None:
        """The field's line, or that of the nearest parent which is written."""
        return line_of(dotted_field, self.lines)
