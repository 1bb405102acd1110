"""The rate of a placement where a job really landed."""

from dataclasses import replace
from statistics import median

from django.db.models import Q

from gpuplatform.core.money import to_micro
from jobs.catalog.agreed import HAS_PRICE, priced_machines, unlisted_offer
from jobs.catalog.models import Cloud, Cluster, Machine
from jobs.catalog.offers import COUNT_TOLERANCE, region_of_zone_name
from jobs.catalog.placement import PRICED_CLOUDS, Offer, Placement
from jobs.catalog.sites import Site, cloud_site, cluster_site


def offer_at(placement: Placement) -> Offer:
    """At today's rates, whether or not the site is still a provider. `cloud` may also be a cluster's name."""
    if placement.cloud in PRICED_CLOUDS:
        return _at_catalog_price(_cloud_of(placement), placement)
    whole = f"{placement.cloud}/{placement.region}"
    partition = f"{whole}/{placement.zone}"
    clusters = Cluster.objects.filter(Q(name=placement.cloud) | Q(infra__in=[whole, partition]))
    cluster = clusters.order_by("-infra").first()  # a partition's own rates before its cluster's
    if cluster:
        return cluster_site(cluster).at_own_rate(placement)
    return unlisted_offer(_cloud_of(placement), placement)


def _cloud_of(placement: Placement) -> Site:
    return cloud_site(Cloud.objects.filter(name=placement.cloud).first() or Cloud(name=placement.cloud), None)


def _is_the_machine(machine: Machine, placement: Placement) -> bool:
    if not placement.accelerator:
        return not (machine.accelerator and machine.default_cpus)
    return (
        machine.accelerator.upper() == placement.accelerator.upper()
        and abs(machine.gpus - placement.gpus_per_node) <= COUNT_TOLERANCE
    )


def _machines_at(site: Site, placement: Placement) -> list[Machine]:
    """Those with a price in its zone, or in its region where the catalog has none for the zone."""
    instance_type = "" if placement.instance_type == "TPU-VM" else placement.instance_type
    listed = priced_machines([site]).filter(HAS_PRICE, instance_type__iexact=instance_type)
    region = placement.region or region_of_zone_name(placement.cloud, placement.zone)
    if region:
        listed = listed.filter(region__iexact=region)
    candidates = [machine for machine in listed if _is_the_machine(machine, placement)]
    machines = [machine for machine in candidates if machine.price(placement.spot) is not None]
    zone = site.zone_ids.get(placement.zone, placement.zone)
    in_zone = [machine for machine in machines if zone and zone in (machine.zone, machine.region)]
    if in_zone or region:
        return in_zone or machines
    # With no region, only a price that holds everywhere is known.
    prices = {machine.price(placement.spot) for machine in candidates}
    return machines if len(prices) == 1 else []


def _at_catalog_price(site: Site, placement: Placement) -> Offer:
    machines = _machines_at(site, placement)
    if not machines:
        return unlisted_offer(site, placement)
    machine = machines[0]
    offer = machine.offer(replace(placement, accelerator=machine.accelerator, gpus_per_node=machine.gpus))
    if len({machine.usd_per_hour for machine in machines}) > 1:
        offer = replace(offer, list_usd_per_hour=None)
    prices = [price for machine in machines if (price := machine.price(placement.spot)) is not None]
    if len(set(prices)) == 1:
        return offer
    return replace(offer, usd_per_hour=to_micro(median(prices)) * placement.nodes, is_estimated=True)
