"""Why nobody offers a request, and the nearest that exist."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from decimal import ROUND_CEILING, Decimal
from difflib import get_close_matches
from typing import Any

from gpuplatform.core.money import CENT, dollars, plain
from gpuplatform.core.problems import Problem
from jobs.catalog.agreed import HAS_PRICE
from jobs.catalog.models import Machine
from jobs.catalog.offers import by_price, find_offers, is_asked_for, matching_machines
from jobs.catalog.placement import Offer
from jobs.catalog.sites import Site
from jobs.spec.gpu_memory import ByMemory
from jobs.spec.model import Request, Spot

SHOWN = 8
FEATURES = ("local_disk", "disk_tier", "network_tier", "memory", "ports", "image_id")
# To spot a typo where no catalog is loaded. Any other name may still be asked for.
COMMON_GPUS = (
    "A10", "A100", "A100-80GB", "A10G", "A16", "A30", "A40", "A4000", "A5000", "A6000", "A800", "B100",
    "B200", "B300", "GB200", "GB300", "GH200", "H100", "H100-80GB", "H100-MEGA", "H20", "H200", "H800", "K80",
    "L4", "L40", "L40S", "M60", "MI250", "MI300X", "P100", "P4", "P40", "RTX3090", "RTX4090", "RTX5090",
    "RTX6000", "RTXPRO6000", "T4", "T4g", "V100", "V100-32GB",
)  # fmt: skip


def explain_no_offer(request: Request, nodes: int, sites: Sequence[Site]) -> Problem:
    """Drop the request's conditions one by one, and blame the one that stood in the way."""
    if not any(is_asked_for(site, request) for site in sites):
        names = ", ".join(site.name for site in sites)
        message = f"'{request.cloud}' is not among this organisation's providers."
        return Problem("unknown_provider", f"{message} Use cheapest or one of: {names}.", "cloud")

    if problem := _outside_our_regions(request, nodes, sites):
        return problem
    relaxed = request
    for field, dropped, message in _conditions(request, nodes):
        before, relaxed = relaxed, replace(relaxed, **dropped)
        offers = find_offers(relaxed, nodes, sites) if relaxed != before else []
        if not offers:
            continue
        advice = ""
        if "max_hourly_cost" in dropped:
            advice = _cap_for_every_zone(request, nodes, offers)
        elif "cpus" in dropped:
            advice = _nearest_in_size(request, relaxed, sites)
        elif "instance_type" in dropped:
            advice = _nearest_in_name(request.instance_type or "", sites)
        return Problem("no_offer", f"{message} {advice or _cheapest_of_each_site(offers)}", field)
    message = f"No provider offers {_wanted(request, nodes)}. {_nearest_accelerators(request, sites)}"
    return Problem("no_offer", message.strip(), "resources.accelerators")


def _wanted(request: Request, nodes: int) -> str:
    if request.instance_type and request.accelerator:
        machine = f"{request.instance_type} with {request.accelerator}"
    else:
        machine = request.instance_type or str(request.accelerator or "a CPU machine")
    return f"{machine} on {nodes} nodes" if nodes > 1 else machine


def _conditions(request: Request, nodes: int) -> list[tuple[str, dict[str, Any], str]]:
    """The field to blame, how to drop its condition, and what to say."""
    wanted = _wanted(request, nodes)
    place = "/".join(filter(None, [request.cloud, request.region, request.zone]))
    there = f" in {place}" if place else ""
    feature = next((name for name in FEATURES if name in request.extras), "ports")
    size = "cpus" if request.cpus else "memory"
    over_cap = f"No offer of {wanted} is sure to stay within {dollars(request.max_hourly_cost)} a node-hour."
    spot_only = f"There is no on-demand price for {wanted}{there}. Set use_spot: true."
    nobody = f"Nobody offers {wanted}{there}"
    return [
        ("resources.max_hourly_cost", {"max_hourly_cost": None}, over_cap),
        ("resources.use_spot", {"spot": Spot.NEVER}, f"{nobody} as spot."),
        ("resources.use_spot", {"spot": Spot.ALLOWED}, spot_only),
        (
            f"resources.{size}",
            {"cpus": None, "memory_gb": None},
            f"{nobody} with these CPUs and this memory.",
        ),
        (f"resources.{feature}", {"extras": {}}, f"{nobody} with the {feature} asked for."),
        ("resources.region", {"region": None, "zone": None}, f"{nobody}."),
        ("cloud", {"cloud": None}, f"{request.cloud} does not offer {wanted}."),
        ("resources.instance_type", {"instance_type": None}, f"Nobody offers {wanted}."),
    ]


def _outside_our_regions(request: Request, nodes: int, sites: Sequence[Site]) -> Problem | None:
    for site in sites:
        offers = find_offers(request, nodes, [replace(site, regions=())]) if site.regions else []
        if offers:
            message = (
                f"It would run in {min(offers, key=by_price).where}, but this organisation uses only "
                f"{', '.join(site.regions)} of {site.name}. An admin can add a region on the Providers page."
            )
            return Problem("no_offer", message, "resources.region" if request.region else "resources")
        if site.cloud == "aws" and not site.regions:
            listed = Machine.objects.filter(cloud="aws").values_list("region", flat=True).distinct()
            if offers := find_offers(request, nodes, [replace(site, regions=tuple(listed))]):
                region = min(offers, key=by_price).placement.region
                message = f"It would run in aws {region}, which an account must opt in to."
                return Problem("no_offer", f"{message} If yours has, name that region.", "resources.region")
    return None


def _cap_for_every_zone(request: Request, nodes: int, offers: Sequence[Offer]) -> str:
    """For a cap that a region's cheapest zone meets, and its dearest does not."""
    ranges = [
        (offer.dearest_usd_per_hour / nodes, offer.usd_per_hour / nodes, offer.placement)
        for offer in offers
        if offer.usd_per_hour and offer.dearest_usd_per_hour
    ]
    straddling = [prices for prices in ranges if prices[1] <= (request.max_hourly_cost or 0)]
    if not straddling:
        return ""
    dearest, cheapest, placement = min(straddling, key=lambda prices: prices[0])
    cause = "an admin has yet to set zone_ids for that zone" if request.zone else "SkyPilot picks the zone"
    return (
        f"In {placement.cloud} {placement.region} it costs {dollars(cheapest)} to {dollars(dearest)} a "
        f"node-hour, and {cause}. Raise max_hourly_cost to {dearest.quantize(CENT, ROUND_CEILING)}."
    )


def likely_meant(accelerators: Iterable[str], sites: Sequence[Site]) -> dict[str, str]:
    """For each name that no site and no catalog lists, the known one that it resembles."""
    known = {name.upper(): name for name in COMMON_GPUS}
    known |= {key: gpu.name for site in sites for key, gpu in site.gpus.items()}
    meant = {}
    for name in dict.fromkeys(accelerators):
        listed = Machine.objects.filter(accelerator__iexact=name, by_name_only=False)
        if name.upper() in known or ByMemory.parse(name) or listed.exists():
            continue
        # Or H1OO would resemble nothing.
        if alike := get_close_matches(name.upper().replace("O", "0"), known, n=1):
            meant[name] = known[alike[0]]
    return meant


def _nearest(choices: Sequence[str], separator: str = ", ") -> str:
    return f"Nearest: {separator.join(choices)}." if choices else ""


def _cheapest_of_each_site(offers: Iterable[Offer]) -> str:
    best: dict[str, Offer] = {}
    for offer in sorted(offers, key=by_price):
        best.setdefault(offer.site, offer)
    return _nearest([str(offer) for offer in best.values()][:3], "; ")


def _nearest_in_size(request: Request, relaxed: Request, sites: Sequence[Site]) -> str:
    """The machines that come closest to the CPUs and memory that were asked for."""
    asked = [site for site in sites if is_asked_for(site, relaxed)]
    shapes = matching_machines(relaxed, asked).filter(HAS_PRICE, cpus__gt=0, memory_gb__gt=0)

    def distance(shape: tuple[str, str, Any, Any]) -> float:
        pairs = zip((request.cpus, request.memory_gb), shape[2:], strict=True)
        sizes = [(float(amount.value), size) for amount, size in pairs if amount]
        return float(sum(abs(wanted - size) / max(wanted, size) for wanted, size in sizes))

    near = sorted(shapes.values_list("cloud", "instance_type", "cpus", "memory_gb").distinct(), key=distance)
    described = [f"{cloud} {name} ({cpus:g} CPUs, {gb:g} GB)" for cloud, name, cpus, gb in near[:3]]
    return _nearest(described, "; ")


def _nearest_in_name(instance_type: str, sites: Sequence[Site]) -> str:
    listed = Machine.objects.filter(cloud__in=[site.cloud for site in sites])
    names = set(listed.values_list("instance_type", flat=True).distinct())
    return "" if instance_type in names else _nearest(get_close_matches(instance_type, names))


def _nearest_accelerators(request: Request, sites: Sequence[Site]) -> str:
    if request.accelerator is None:
        return ""
    name, count = request.accelerator.name.upper(), request.accelerator.count
    listed = Machine.objects.filter(cloud__in=[site.cloud for site in sites], by_name_only=False, gpus__gt=0)
    choices: list[tuple[str, Decimal, str]] = [
        (gpu.upper(), gpus, f"{gpu}:{plain(gpus)}")
        for gpu, gpus in listed.values_list("accelerator", "gpus").distinct()
    ]
    for site in sites:
        for key, held in site.gpus.items():
            limit = "" if held.count is None else f" ({held.count} in all)"
            choices.append((key, count, f"{held.name} on {site.name}{limit}"))
    names = sorted({key for key, _, _ in choices})
    if by_memory := ByMemory.parse(name):
        close = list(filter(replace(by_memory, or_more=True).allows, names))
    else:
        close = get_close_matches(name, names, n=4)
    alike = close or [key for key in names if "TPU" not in key]
    near = sorted(
        (alike.index(key), abs(gpus - count), gpus, text) for key, gpus, text in choices if key in alike
    )
    if not close:
        near.sort(key=lambda choice: choice[1])
    return _nearest([choice[-1] for choice in near[:SHOWN]])
