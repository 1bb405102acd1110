"""The tasks of a job group run in one place, though SkyPilot asks about them one at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal

from django.core.cache import cache

from jobs.catalog.offers import by_price, find_offers
from jobs.catalog.placement import Offer
from jobs.catalog.sites import Site, load_sites
from jobs.policy.base import Plan, Stage, Submission
from jobs.sky_launch.protocol import PolicyCall, read_mapping
from jobs.sky_launch.read import read_spec
from jobs.spec.model import Request, Spec
from jobs.submit import apply_policies

Place = tuple[str, str]  # a site and a region
NOWHERE = ("", "")
REMEMBER_SECONDS = 600


def pinned_with_its_group(spec: Spec, call: PolicyCall, owners: list[str], submission: Submission) -> Spec:
    """The place is chosen for the group's first task, and kept for the others."""
    key = f"group-place:{call.group_id}"
    place: Place | None = cache.get(key) if call.group_id else None
    if place is None:
        place = _choose([read_spec(read_mapping(each), owners) for each in call.group], submission)
        cache.set(key, place, REMEMBER_SECONDS)
    requests = [
        replace(request, cloud=offer.site, region=offer.placement.region or None)
        for request, offer in _offers(spec, list(load_sites([place[0]]).values()))
        if _place(offer) == place
    ]
    return replace(spec, requests=tuple(requests)) if requests else spec


def in_one_place(plan: Plan) -> Plan:
    """SkyPilot moves every choice of a group's task to one region, where other machines may not exist."""
    best = _place(plan.options[0].offer)
    return replace(plan, options=tuple(option for option in plan.options if _place(option.offer) == best))


def _choose(group: Sequence[Spec], submission: Submission) -> Place:
    """The task with the most GPUs chooses, among the places that can take them all."""
    lead = max(group, key=_gpus)
    plan = apply_policies(lead, replace(submission, stage=Stage.PREVIEW)).plan
    sites = list(plan.sites.values())
    offered = [[offer for _, offer in _offers(each, sites)] for each in group]
    common = set.intersection(*(set(map(_place, offers)) for offers in offered))
    others = sorted(offered[group.index(lead)], key=by_price)
    ranked = map(_place, [*(option.offer for option in plan.options), *others])
    return next((each for each in ranked if each in common), NOWHERE)


def _offers(spec: Spec, sites: Sequence[Site]) -> Iterator[tuple[Request, Offer]]:
    for request in spec.requests:
        for offer in find_offers(request, spec.num_nodes, sites, lenient=True):
            yield request, offer


def _place(offer: Offer) -> Place:
    return offer.site, offer.placement.region


def _gpus(spec: Spec) -> Decimal:
    counts = (request.accelerator.count for request in spec.requests if request.accelerator)
    return spec.num_nodes * max(counts, default=Decimal(0))
