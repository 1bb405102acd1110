"""Where a job runs, and what that costs."""

from dataclasses import dataclass
from decimal import Decimal

LOCAL = "local"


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

    @property
    def site(self) -> str:
        """Its name in `providers`, `cloud` and a dataset's replicas."""
        return self.cluster or self.provider
