"""What the sites offer for one request."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal

from django.db.models import F, Q, QuerySet
from django.db.models.functions import Upper

from jobs.catalog.agreed import NO_GPUS_ATTACHED, priced_machines, unlisted_offer
from jobs.catalog.models import Machine
from jobs.catalog.placement import KUBERNETES, LOCAL, SLURM, Offer, Placement, VirtualInstanceType
from jobs.catalog.prices.gcp import PLACEHOLDER_TPUS
from jobs.catalog.sites import Site
from jobs.spec.gpu_memory import MEMORY_GB, ByMemory
from jobs.spec.model import Accelerator, Amount, Request, Spot
from jobs.spec.resources import MAX_GPUS_PER_NODE

# A host whose size is a choice gets this much memory for each CPU, unless the job names its own.
GB_PER_CPU = 4
# Azure lists a third of a GPU as 0.333.
COUNT_TOLERANCE = Decimal("0.01")
# Among equal prices these come first: accounts have them switched on, and quotas there.
USUAL_REGIONS = ("us-east-1", "us-central1", "eastus", "us-east-2", "us-west-2", "eastus2")
# Every later AWS region needs an opt-in, and one that an account lacks makes SkyPilot refuse the whole task.
DEFAULT_AWS_REGIONS = (
    "ap-northeast-1", "ap-northeast-2", "ap-northeast-3", "ap-south-1", "ap-southeast-1", "ap-southeast-2",
    "ca-central-1", "eu-central-1", "eu-north-1", "eu-west-1", "eu-west-2", "eu-west-3", "sa-east-1",
    "us-east-1", "us-east-2", "us-west-1", "us-west-2",
)  # fmt: skip
MISSING_DISK_TIERS = {
    "lambda": ("low", "medium", "high", "ultra"),
    "azure": ("ultra",),
    "nebius": ("ultra",),
}
AZURE_PREMIUM_DISKS = r"^Standard_[A-Z]+[0-9]+(-[0-9]+)?[a-z]*s"
# What a job that asks by memory may get where we cannot tell what a site has. Smallest first.
USUAL_GPUS = ("T4", "V100", "L4", "A10G", "A10", "A100", "L40S", "A100-80GB", "H100", "H200", "B200")

_AWS_ZONE_NAME = re.compile(r"([a-z-]+-\d+)[a-z]")


def is_asked_for(site: Site, request: Request) -> bool:
    """Whether the request's `cloud` allows this site."""
    return request.cloud is None or request.cloud.lower() in (site.name.lower(), site.cloud)


def find_offers(request: Request, nodes: int, sites: Sequence[Site], *, lenient: bool = False) -> list[Offer]:
    """The best offer of each GPU type on each cluster and in each cloud region, spot and on-demand apart.

    `lenient` lets a pinned cluster take a GPU type that its rate card lacks.
    """
    asked = [site for site in sites if is_asked_for(site, request) and _can_serve(site, request)]
    listed = [site for site in asked if site.prices_loaded_at and _is_listed(request, site)]
    offers = list(_catalog_offers(request, nodes, listed))
    for site in asked:
        for named in _with_named_gpus(request, site):
            if site.is_cluster:
                offers += _cluster_offer(named, nodes, site, lenient and request.cloud is not None)
            elif site not in listed:
                offers += _unlisted_offer(named, nodes, site)
    if request.max_hourly_cost is None:
        return offers
    cap = request.max_hourly_cost * nodes
    return [offer for offer in offers if offer.usd_per_hour is not None and offer.usd_per_hour <= cap]


def by_price(offer: Offer) -> tuple[bool, Decimal, bool, bool, int, str]:
    """Cheapest first and unpriced last. At one price: on-demand, then our own machines."""
    region = "" if offer.cluster else offer.placement.region  # clusters stay in the order of `providers`
    usual = USUAL_REGIONS.index(region) if region in USUAL_REGIONS else len(USUAL_REGIONS)
    price = offer.usd_per_hour
    return price is None, price or Decimal(0), offer.placement.spot, not offer.cluster, usual, region


def region_of_zone_name(cloud: str, zone: str) -> str | None:
    """AWS's catalog lists zone ids, and each account has its own names for them."""
    name = _AWS_ZONE_NAME.fullmatch(zone) if cloud == "aws" else None
    return name[1] if name else None


def _with_named_gpus(request: Request, site: Site) -> list[Request]:
    """The request itself or, if it asks by memory, one for each such GPU that the site may have."""
    gpu = request.accelerator
    by_memory = ByMemory.parse(gpu.name) if gpu else None
    if gpu is None or by_memory is None:
        return [request]
    names = [held.name for held in site.gpus.values() if by_memory.allows(held.name)]
    if not names and (site.cloud == LOCAL or not site.gpus):
        names = list(filter(by_memory.allows, USUAL_GPUS))
    return [replace(request, accelerator=replace(gpu, name=name)) for name in names]


def _disk_tier(request: Request) -> str:
    return str(request.extras.get("disk_tier", "")).lower()


def _is_listed(request: Request, site: Site) -> bool:
    """Our catalogs lack local disks, and the TPU nodes that attach to a host of the job's choice."""
    if site.cloud == "gcp" and request.extras.get("accelerator_args", {}).get("tpu_vm") is False:
        return False
    return bool(request.instance_type) or not request.extras.get("local_disk")


def _image_regions(request: Request) -> list[str]:
    """Where the job has an image, if it names them by region."""
    images = request.extras.get("image_id")
    if not isinstance(images, Mapping) or None in images:
        return []
    return [region for region in images if region != "docker"]


def _can_serve(site: Site, request: Request) -> bool:
    """One fallback with a feature that its cloud lacks would make SkyPilot refuse the whole task."""
    is_tpu = request.accelerator and request.accelerator.name.lower().startswith("tpu-")
    if is_tpu and site.cloud not in ("gcp", KUBERNETES, LOCAL):
        return False
    if site.cloud == SLURM and request.extras.get("ports"):
        return False
    if request.extras.get("local_disk") and site.cloud != "aws":
        return False
    if request.extras.get("network_tier") == "best" and site.cloud in ("azure", "lambda"):
        return False
    image_regions = _image_regions(request)
    if site.is_cluster and image_regions and site.region not in image_regions:
        return False
    return _disk_tier(request) not in MISSING_DISK_TIERS.get(site.cloud, ())


def _as_written(request: Request, nodes: int, site: Site, gpu: Accelerator | None) -> Placement:
    return Placement(
        site.cloud,
        site.region or request.region or "",
        site.zone or request.zone or "",
        request.instance_type or "",
        nodes,
        gpu.name if gpu else "",
        gpu.count if gpu else Decimal(0),
        request.spot is Spot.ONLY,
    )


def _cluster_offer(request: Request, nodes: int, site: Site, takes_any_gpu: bool) -> Iterator[Offer]:
    pinned = request.cloud is not None
    gpu = request.accelerator
    if request.region not in (None, site.region) or (request.zone and site.zone not in ("", request.zone)):
        return
    if request.zone and not pinned:
        return
    if request.spot is Spot.ONLY and not (pinned and site.cloud == KUBERNETES):
        return
    if request.instance_type:
        virtual = VirtualInstanceType.parse(request.instance_type)
        if virtual is None:
            return
        gpu = virtual.accelerator or gpu
        if gpu and gpu.count > MAX_GPUS_PER_NODE:
            return
    if gpu and site.cloud != LOCAL:
        held = site.gpus.get(gpu.name.upper())
        if held is None and site.gpus and not takes_any_gpu:
            return
        if held and held.count is not None and gpu.count * nodes > held.count:
            return
    yield site.at_own_rate(_as_written(request, nodes, site, gpu))


def _unlisted_offer(request: Request, nodes: int, site: Site) -> Iterator[Offer]:
    """Where we cannot tell what a cloud has, SkyPilot picks the machine."""
    placement = _as_written(request, nodes, site, request.accelerator)
    with_image = _image_regions(request)
    for region in site.regions or with_image or [placement.region]:
        if with_image and region not in with_image:
            continue
        if not request.region or request.region.lower() == region.lower():
            yield unlisted_offer(site, replace(placement, region=region))


def _at_least(column: str, amount: Amount) -> Q:
    # A TPU's host has no stated size.
    return Q(**{column if amount.exact else f"{column}__gte": float(amount.value)}) | Q(**{column: None})


def _in_place(request: Request, site: Site) -> Q:
    place, image_regions = Q(cloud=site.cloud), _image_regions(request)
    if site.regions:
        place &= Q(region__in=site.regions)
    elif site.cloud == "aws" and not (request.region or request.zone or image_regions):
        place &= Q(region__in=DEFAULT_AWS_REGIONS)
    if image_regions:
        place &= Q(region__in=image_regions)
    if request.region:
        place &= Q(region__iexact=request.region)
    if request.zone:
        zone = site.zone_ids.get(request.zone, request.zone)
        region = region_of_zone_name(site.cloud, zone)
        place &= Q(region=region) if region else Q(zone__iexact=zone)
    if site.cloud == "azure" and _disk_tier(request) in ("medium", "high"):
        place &= Q(instance_type__regex=AZURE_PREMIUM_DISKS)
    return place


def matching_machines(request: Request, sites: Sequence[Site]) -> QuerySet[Machine]:
    places = Q(pk__in=[])
    for site in sites:
        places |= _in_place(request, site)
    wanted = [places]
    if gpu := request.accelerator:
        counts = (gpu.count - COUNT_TOLERANCE, gpu.count + COUNT_TOLERANCE)
        by_memory = ByMemory.parse(gpu.name)
        names = list(filter(by_memory.allows, MEMORY_GB)) if by_memory else [gpu.name.upper()]
        wanted.append(Q(gpu_name__in=names, gpus__range=counts, by_name_only=False))
    elif request.instance_type:
        wanted.append(NO_GPUS_ATTACHED)
    else:
        wanted.append(Q(accelerator__iexact="", by_name_only=False))
    if request.cpus:
        wanted.append(_at_least("cpus", request.cpus))
    if request.memory_gb:
        wanted.append(_at_least("memory_gb", request.memory_gb))
    if request.instance_type:
        wanted.append(Q(instance_type__iexact=request.instance_type))
    elif per_cpu := request.extras.get("memory"):  # such as 8x
        wanted.append(Q(memory_gb__gte=F("cpus") * float(per_cpu.removesuffix("x"))) | Q(memory_gb=None))
        if not request.cpus:
            wanted.append(Q(cpus__gte=F("default_cpus")) | Q(cpus=None))
    elif not request.memory_gb:
        cpus = float(request.cpus.value) if request.cpus else F("default_cpus")
        wanted.append(Q(default_cpus=0) | Q(cpus__gte=cpus, memory_gb__gte=cpus * GB_PER_CPU))
    return priced_machines(sites).alias(gpu_name=Upper("accelerator")).filter(*wanted)


def _within_cap(request: Request, sites: Sequence[Site], column: str) -> Q:
    """SkyPilot picks the zone, so the dearest one counts, unless the job pins one that the catalog lists."""
    within = Q(**{f"dearest_{column}__lte": request.max_hourly_cost})
    if request.zone:
        for site in sites:
            pinned = Q(cloud=site.cloud, zone__iexact=site.zone_ids.get(request.zone, request.zone))
            within |= pinned & Q(**{f"{column}__lte": request.max_hourly_cost})
    return within


def _catalog_offers(request: Request, nodes: int, sites: Sequence[Site]) -> Iterator[Offer]:
    if not sites:
        return
    machines = matching_machines(request, sites)
    for spot in {Spot.NEVER: [False], Spot.ALLOWED: [False, True], Spot.ONLY: [True]}[request.spot]:
        column = "spot_usd_per_hour" if spot else "on_demand_usd_per_hour"
        on_offer = Q(**{f"{column}__isnull": False})
        if request.region or request.zone:
            on_offer |= Q(accelerator__startswith=PLACEHOLDER_TPUS)  # sold there, at a price nobody lists
        affordable = machines.filter(on_offer)
        if request.max_hourly_cost is not None:
            affordable = affordable.filter(_within_cap(request, sites, column))
        kind = ("cloud", "region", "accelerator")
        cheapest = affordable.order_by(*kind, column, "instance_type").distinct(*kind)
        for machine in cheapest:
            yield machine.offer(machine.placement(request.zone or "", nodes, spot))
