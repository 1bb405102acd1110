"""A place is what runs short as one: a cluster, or one GPU type in a cloud's region, spot or on-demand."""

from collections.abc import Collection
from itertools import takewhile

from jobs.catalog.placement import Offer
from jobs.policy.base import Plan
from jobs.policy.task import usable_options


def place_of(offer: Offer) -> str:
    placed = offer.placement
    market = "spot" if placed.spot else "on-demand"
    return offer.cluster or f"{offer.site}/{placed.region}/{placed.accelerator}/{market}"


def is_among(place: str, places: Collection[str]) -> bool:
    """A cloud's name stands for all its places."""
    return place in places or place.partition("/")[0] in places


def places_tried_by(plan: Plan) -> list[str]:
    """SkyPilot goes through a task's regions in turn, but may never leave a cluster's queue."""
    offers = [option.offer for option in usable_options(plan)]
    in_clouds = list(takewhile(lambda offer: not offer.cluster, offers))
    return list(dict.fromkeys(map(place_of, in_clouds or offers[:1])))
