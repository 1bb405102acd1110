"""All offers of one GPU type, side by side."""

from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal

from django.db.models import F, Q

from jobs.catalog.agreed import HAS_PRICE, priced_machines
from jobs.catalog.models import Machine
from jobs.catalog.offers import GB_PER_CPU, USUAL_REGIONS
from jobs.catalog.sites import Site


@dataclass(frozen=True)
class Price:
    usd_per_hour: Decimal
    usd_per_gpu_hour: Decimal
    region: str = ""
    is_agreed: bool = False


@dataclass(frozen=True)
class MachinePrices:
    """One kind of machine at one site, at the prices of its cheapest regions."""

    site: Site
    on_demand: Price | None
    spot: Price | None = None
    machine: Machine | None = None  # a cluster has none: it is rated per GPU

    @property
    def spot_saving_percent(self) -> int | None:
        if self.spot and self.on_demand and self.spot.usd_per_hour < self.on_demand.usd_per_hour:
            return round(100 * (1 - self.spot.usd_per_hour / self.on_demand.usd_per_hour))
        return None


def accelerator_names(sites: Iterable[Site]) -> list[str]:
    """What these sites offer, GPUs before TPUs."""
    names: dict[str, str] = {}
    clouds = []
    for site in sites:
        names |= {key: gpu.name for key, gpu in site.gpus.items()}
        clouds += [site] if site.prices_loaded_at else []
    listed = priced_machines(clouds).filter(HAS_PRICE, by_name_only=False, gpus__gt=0)
    names |= {name.upper(): name for name in listed.values_list("accelerator", flat=True).distinct()}
    return sorted(names.values(), key=lambda name: (name.startswith("tpu-"), name.upper()))


def compare(accelerator: str, sites: Iterable[Site]) -> list[MachinePrices]:
    """A host whose size is a choice has the size that a job gets by default."""
    lines = []
    for site in sites:
        if gpu := site.gpus.get(accelerator.upper()):
            rate = gpu.usd_per_hour
            lines.append(MachinePrices(site, None if rate is None else Price(rate, rate)))
        elif site.prices_loaded_at:
            lines += _cloud_lines(accelerator, site)
    return lines


def _cloud_lines(accelerator: str, site: Site) -> list[MachinePrices]:
    machines = priced_machines([site]).filter(
        HAS_PRICE,
        Q(default_cpus=0) | Q(cpus__gte=F("default_cpus"), memory_gb__gte=F("default_cpus") * GB_PER_CPU),
        Q(region__in=site.regions) if site.regions else Q(),
        accelerator__iexact=accelerator,
        by_name_only=False,
    )
    kinds: dict[tuple[str, Decimal], list[Machine]] = {}
    for machine in sorted(machines, key=lambda one: (one.region not in USUAL_REGIONS, one.region)):
        host = "" if machine.default_cpus else machine.instance_type
        kinds.setdefault((host, machine.gpus), []).append(machine)
    lines = []
    for alike in kinds.values():
        cheapest = min(alike, key=_on_demand_price)
        same = [machine for machine in alike if machine.instance_type == cheapest.instance_type]
        lines.append(MachinePrices(site, _lowest(same, spot=False), _lowest(same, spot=True), cheapest))
    return lines


def _on_demand_price(machine: Machine) -> Decimal:
    usd = machine.price(spot=False)
    return Decimal("Infinity") if usd is None else usd


def _lowest(machines: list[Machine], *, spot: bool) -> Price | None:
    listed = [(machine, machine.price(spot)) for machine in machines]
    prices = [
        Price(usd, usd / machine.gpus, machine.region, machine.is_agreed(spot))
        for machine, usd in listed
        if usd is not None
    ]
    return min(prices, key=lambda price: price.usd_per_hour, default=None)
