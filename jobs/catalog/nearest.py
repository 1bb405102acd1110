"""Why nobody offers a request, and the nearest that exist."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from decimal import Decimal
from difflib import get_close_matches

from django.db.models import Max

from gpuplatform.money import dollars, plain
from gpuplatform.problems import Problem
from jobs.catalog.models import Machine
from jobs.catalog.offers import by_price, find_offers, is_asked_for, matching_machines
from jobs.catalog.placement import Offer
from jobs.catalog.sites import Site
from jobs.spec.model import Request, Spot

SHOWN = 8


def explain_no_offer(request: Request, nodes: int, sites: Sequence[Site]) -> Problem:
    """Drop the request's conditions one by one, and blame the one that stood in the way."""
    if not any(is_asked_for(site, request) for site in sites):
        names = ", ".join(site.name for site in sites)
        message = (
            f"'{request.cloud}' is not among this organisation's providers. Use cheapest or one of: {names}."
        )
        return Problem("unknown_provider", message, "cloud")

    wanted = str(request.accelerator or "a CPU machine") + f" on {nodes} nodes" * (nodes > 1)
    place = "/".join(filter(None, [request.cloud, request.region, request.zone]))
    size = {"cpus": None, "memory_gb": None}
    steps: list[tuple[str, dict[str, object], str]] = [
        (
            "resources.max_hourly_cost",
            {"max_hourly_cost": None},
            f"No offer of {wanted} is sure to stay within {dollars(request.max_hourly_cost)} a node-hour.",
        ),
        ("resources.use_spot", {"spot": Spot.NEVER}, f"Nobody offers this {wanted} as spot."),
        ("resources.use_spot", {"spot": Spot.ALLOWED}, f"This {wanted} is offered as spot only."),
        ("resources.cpus" if request.cpus else "resources.memory", {**size}, ""),
        (
            "resources.instance_type",
            {"instance_type": None},
            f"Nobody offers {request.instance_type} as asked.",
        ),
        ("resources.region", {"region": None, "zone": None}, f"{wanted} is not offered in {place}."),
        ("cloud", {"cloud": None}, f"{request.cloud} does not offer {wanted}."),
    ]
    relaxed = request
    for field, dropped, fault in steps:
        before, relaxed = relaxed, replace(relaxed, **dropped)  # type: ignore[arg-type]
        if relaxed != before and (offers := find_offers(relaxed, nodes, sites)):
            fault = fault or _size_fault(relaxed, wanted, sites)
            return Problem("no_offer", f"{fault} Nearest: {_cheapest_of_each_site(offers)}.", field)
    message = f"No provider offers {wanted}. {_nearest_accelerators(request, sites)}"
    return Problem("no_offer", message.strip(), "resources.accelerators")


def _cheapest_of_each_site(offers: Iterable[Offer]) -> str:
    best: dict[str, Offer] = {}
    for offer in sorted(offers, key=by_price):
        best.setdefault(offer.site, offer)
    return "; ".join(str(offer) for offer in list(best.values())[:3])


def _size_fault(request: Request, wanted: str, sites: Sequence[Site]) -> str:
    asked = [site for site in sites if is_asked_for(site, request)]
    most = matching_machines(request, asked).aggregate(cpus=Max("cpus"), memory=Max("memory_gb"))
    limits = f" The most on offer is {most['cpus']:g} CPUs and {most['memory']:g} GB." if most["cpus"] else ""
    return f"Nobody offers {wanted} with these CPUs and this memory.{limits}"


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
    alike = get_close_matches(name, names, n=4, cutoff=0.6) or [key for key in names if "TPU" not in key]
    near = sorted(
        (alike.index(key), abs(gpus - count), gpus, text) for key, gpus, text in choices if key in alike
    )
    if not get_close_matches(name, names, n=1, cutoff=0.6):
        near.sort(key=lambda choice: choice[1])
    return f"Nearest: {', '.join(choice[-1] for choice in near[:SHOWN])}." if near else ""
