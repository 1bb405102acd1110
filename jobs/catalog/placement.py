"""Where a job runs, and what that costs."""

import re
from dataclasses import dataclass, field
from decimal import Decimal

from gpuplatform.core.money import dollars, plain
from jobs.spec.model import Accelerator

LOCAL = "local"
KUBERNETES = "k8s"
SLURM = "slurm"
PRICED_CLOUDS = ("aws", "gcp", "azure", "lambda", "nebius")
# SkyPilot runs jobs on these too. We load no prices for them, so their jobs are unpriced.
OTHER_CLOUDS = (
    "cudo", "do", "fluidstack", "hyperbolic", "ibm", "mithril", "oci", "paperspace", "primeintellect",
    "runpod", "scp", "seeweb", "shadeform", "ssh", "vast", "verda", "vsphere", "yotta",
)  # fmt: skip
CLOUDS = PRICED_CLOUDS + OTHER_CLOUDS

_NUMBER = r"(\d+(?:\.\d+)?)"
_VIRTUAL_TYPE = re.compile(rf"{_NUMBER}CPU--{_NUMBER}GB(?:--(.+):{_NUMBER})?")


@dataclass(frozen=True)
class VirtualInstanceType:
    """On Kubernetes and Slurm, an instance type spells out a node's resources: 4CPU--16GB--H200:8."""

    cpus: Decimal
    memory_gb: Decimal
    accelerator: Accelerator | None

    @classmethod
    def parse(cls, text: str) -> "VirtualInstanceType | None":
        """None for any other instance type, such as p5.48xlarge."""
        match = _VIRTUAL_TYPE.fullmatch(text)
        if match is None:
            return None
        cpus, memory_gb, gpu, count = match.groups()
        return cls(Decimal(cpus), Decimal(memory_gb), Accelerator(gpu, Decimal(count)) if gpu else None)


@dataclass(frozen=True)
class Placement:
    """Machines as SkyPilot names them."""

    cloud: str  # aws, gcp, azure, lambda, nebius, k8s, slurm or local
    region: str = ""  # with k8s the context, with slurm the cluster
    zone: str = ""
    instance_type: str = ""
    nodes: int = 1
    accelerator: str = ""
    gpus_per_node: Decimal = Decimal(0)
    spot: bool = False

    @property
    def gpus(self) -> Decimal:
        return self.gpus_per_node * self.nodes


@dataclass(frozen=True)
class Offer:
    """A placement with its price, for all nodes together. None is unpriced, never free."""

    placement: Placement
    provider: str  # who is paid
    cluster: str = ""  # our name for it, on an own cluster
    usd_per_hour: Decimal | None = None
    on_demand_usd_per_hour: Decimal | None = None  # of the same machines, to say what spot saves
    is_estimated: bool = False  # The region's zones differ in price, and this one's is not known.
    is_agreed: bool = False  # The price is not the list's.
    list_usd_per_hour: Decimal | None = None  # what an agreed price takes the place of, if that is known
    cpus: float | None = field(default=None, compare=False)  # of one node, where a catalog lists them
    memory_gb: float | None = field(default=None, compare=False)
    dearest_usd_per_hour: Decimal | None = field(default=None, compare=False)  # of the region's zones

    @property
    def site(self) -> str:
        """Its name in `providers`, `cloud` and a dataset's replicas."""
        return self.cluster or self.provider

    @property
    def where(self) -> str:
        """For sentences: `aws us-east-1`, `nebius-h100`."""
        if self.placement.cloud == LOCAL:
            return "the local runner"
        return self.cluster or f"{self.provider} {self.placement.zone or self.placement.region}".strip()

    def __str__(self) -> str:
        placed = self.placement
        gpus = f"{placed.accelerator}:{plain(placed.gpus_per_node)}" if placed.accelerator else "no GPU"
        parts = [placed.instance_type, gpus]
        if placed.nodes > 1:
            parts.append(f"{placed.nodes} nodes")
        if placed.spot:
            parts.append("spot")
        price = "unpriced" if self.usd_per_hour is None else f"at {dollars(self.usd_per_hour)} an hour"
        return f"{self.where} ({', '.join(filter(None, parts))}), {price}"
