"""Where a row ran, in our names, and today's rate for it."""

from dataclasses import replace
from functools import cache

from costs.imports.reading import Machines
from gpuplatform.core.money import to_micro
from jobs.catalog.models import Cluster, Machine
from jobs.catalog.placement import PRICED_CLOUDS, Offer, Placement
from jobs.catalog.rates import offer_at
from jobs.catalog.sites import cluster_site, provider_names, site_clouds


class Rates:
    """Asks the catalog once for each kind of machine in one file."""

    def __init__(self) -> None:
        self._sites = {name.casefold(): name for name in site_clouds()}
        self.offer = cache(self._offer)

    def _offer(self, machines: Machines) -> Offer:
        site = self._sites.get(machines.provider.casefold())
        written = Placement(
            cloud=site or machines.provider,
            zone=machines.zone,
            instance_type=machines.instance_type,
            accelerator=machines.accelerator.partition(":")[0],  # a spec writes H100:8
            gpus_per_node=machines.gpus,
            spot=machines.spot,
        )
        placement = _in_nodes(written) if site in PRICED_CLOUDS else written
        offer = offer_at(placement) if site and placement else Offer(written, written.cloud)
        if offer.usd_per_hour is None:
            offer = _at_providers_clusters(written) or offer
        # Rounded as an attempt stores them: a part of a GPU at an own rate can have more digits.
        return replace(
            offer,
            usd_per_hour=offer.usd_per_hour and to_micro(offer.usd_per_hour),
            on_demand_usd_per_hour=offer.on_demand_usd_per_hour and to_micro(offer.on_demand_usd_per_hour),
        )


def _at_providers_clusters(written: Placement) -> Offer | None:
    """Reports name who is paid, not the cluster. A cloud that is in use may mean its own machines."""
    listed = Machine.objects.filter(cloud=written.cloud, instance_type__iexact=written.instance_type)
    if written.cloud in provider_names() or (written.instance_type and listed.exists()):
        return None
    clusters = Cluster.objects.filter(provider__iexact=written.cloud).exclude(provider="")
    offers = [
        site.at_own_rate(written)
        for site in map(cluster_site, clusters)
        if written.accelerator.upper() in site.gpus
    ]
    if len({offer.usd_per_hour for offer in offers}) != 1:
        return None
    return offers[0] if len(offers) == 1 else replace(offers[0], cluster="")


def _in_nodes(placement: Placement) -> Placement | None:
    """A row counts the GPUs of all nodes, and a cloud prices one. None unless they make whole nodes."""
    if not placement.gpus:
        return placement
    listed = Machine.objects.filter(
        cloud=placement.cloud, instance_type__iexact=placement.instance_type, gpus__gt=0
    )
    if placement.accelerator:
        listed = listed.filter(accelerator__iexact=placement.accelerator)
    kinds = set(listed.values_list("accelerator", "gpus").distinct())
    fitting = [(gpus, name) for name, gpus in kinds if placement.gpus % gpus == 0]
    if not fitting or len({name for name, _ in kinds}) > 1:
        return None
    per_node, accelerator = max(fitting)
    nodes = int(placement.gpus / per_node)
    return replace(placement, accelerator=accelerator, gpus_per_node=per_node, nodes=nodes)
