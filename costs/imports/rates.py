"""Where a row ran, in our names, and today's rate for it."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache

from costs.imports.gpu_names import skypilot_name
from costs.imports.past_jobs import Machines
from costs.models import MonthlyTotal
from gpuplatform.core.money import to_micro
from jobs.catalog.models import Cluster, Machine
from jobs.catalog.placement import PRICED_CLOUDS, SLURM, Offer, Placement
from jobs.catalog.rates import offer_at
from jobs.catalog.sites import Site, cluster_site, provider_names, site_clouds
from jobs.catalog.suggestions import COMMON_GPUS


class _Spellings:
    """Reports group by name, so names that differ only in case all get the first spelling seen."""

    def __init__(self, known: Iterable[str]) -> None:
        self._names: dict[str, str] = {}
        for name in known:
            self.usual(name)

    def usual(self, name: str) -> str:
        return self._names.setdefault(name.casefold(), name)


class Rates:
    """Asks the catalog once for each kind of machine in one file."""

    def __init__(self) -> None:
        self._clusters = [cluster_site(each) for each in Cluster.objects.prefetch_related("gpu_types")]
        slurm = [site for site in self._clusters if site.cloud == SLURM and not site.zone]
        self._sites = {site.region.casefold(): site.name for site in slurm}  # as sacct names them
        self._sites |= {name.casefold(): name for name in site_clouds()}
        stored = MonthlyTotal.objects.values_list("provider", "accelerator").order_by(
            "provider", "accelerator"
        )
        self._providers = _Spellings(
            [*(site.provider for site in self._clusters), *(provider for provider, _ in stored.distinct())]
        )
        self._gpus = _Spellings([*COMMON_GPUS, *(gpu for _, gpu in stored.distinct())])
        self.offer = cache(self._offer)

    def _offer(self, machines: Machines) -> Offer:
        site = self._sites.get(machines.provider.casefold())
        written = Placement(
            cloud=site or self._providers.usual(machines.provider),
            zone=machines.zone,
            instance_type=machines.instance_type,
            accelerator=self._accelerator(machines, site or machines.provider),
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

    def _accelerator(self, machines: Machines, where: str) -> str:
        """SkyPilot's name for the GPU, unless the cluster's rates list it under another."""
        written = machines.accelerator.partition(":")[0]  # a spec writes H100:8
        sites = [
            site
            for site in self._clusters
            if where.casefold() in (site.name.casefold(), site.provider.casefold())
        ]
        if not written:
            return _only_gpu_type(sites) if machines.gpus else ""
        listed = {key: gpu.name for site in sites for key, gpu in site.gpus.items()}
        name = skypilot_name(written)
        # SkyPilot calls the same card H100 on clouds and H100-80GB on Kubernetes.
        twin = {"H100": "H100-80GB", "H100-80GB": "H100"}.get(name, name)
        known = (listed.get(each.upper()) for each in (written, name, twin))
        return next(filter(None, known), None) or self._gpus.usual(name)


def _only_gpu_type(sites: list[Site]) -> str:
    """Slurm names the type of a job's GPUs only if it is set up to."""
    names = {gpu.name for site in sites for gpu in site.gpus.values()}
    return names.pop() if len(names) == 1 and all(site.cloud == SLURM for site in sites) else ""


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
    listed = Machine.listed.filter(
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
