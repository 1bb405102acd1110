"""The clouds and clusters where jobs may run, read from the database once for all policies."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from decimal import Decimal
from typing import Any

from gpuplatform.core import hooks
from jobs.catalog.models import Cloud, Cluster, PriceList, Provider, SiteSettings
from jobs.catalog.placement import CLOUDS, KUBERNETES, LOCAL, SLURM, Offer, Placement
from jobs.spec.infra import Infra


@dataclass(frozen=True)
class GpuType:
    name: str
    usd_per_hour: Decimal | None = None
    count: int | None = None


@dataclass(frozen=True)
class Site:
    name: str
    cloud: str  # as in a placement
    provider: str
    routes: tuple[str, ...] = ()  # in upper case
    uv_cache: str = ""
    huggingface_cache: str = ""
    inject: Mapping[str, Any] = field(default_factory=dict)
    # Of a cluster.
    region: str = ""
    zone: str = ""
    gpus: Mapping[str, GpuType] = field(default_factory=dict)  # by name in upper case
    # Of a cloud.
    regions: tuple[str, ...] = ()
    zone_ids: Mapping[str, str] = field(default_factory=dict)
    prices_loaded_at: datetime | None = None
    discount_percent: Decimal = Decimal(0)
    named_prices: Mapping[str, Decimal] = field(default_factory=dict)  # by instance type in lower case

    @property
    def is_cluster(self) -> bool:
        return self.cloud in (KUBERNETES, SLURM, LOCAL)

    def at_own_rate(self, placement: Placement) -> Offer:
        """A cluster is rated per GPU, so a job with none costs nothing there, once it has a rate card."""
        rate = None
        if gpu := self.gpus.get(placement.accelerator.upper()):
            placement = replace(placement, accelerator=gpu.name)
            rate = None if gpu.usd_per_hour is None else gpu.usd_per_hour * placement.gpus
        elif not placement.gpus and any(gpu.usd_per_hour is not None for gpu in self.gpus.values()):
            rate = Decimal(0)
        return Offer(placement, self.provider, self.name, rate, rate)


def _shared_settings(row: SiteSettings) -> Site:
    routes = tuple(name.upper() for name in row.routes)
    return Site(row.name, row.cloud, row.name, routes, row.uv_cache, row.huggingface_cache, row.inject)


def cluster_site(cluster: Cluster) -> Site:
    infra = Infra.parse(cluster.infra)
    gpus = {name.upper(): GpuType(name) for name in cluster.routes}
    for row in cluster.gpu_types.all():
        gpus[row.accelerator.upper()] = GpuType(row.accelerator, row.usd_per_gpu_hour, row.count)
    site = replace(_shared_settings(cluster), provider=cluster.provider or cluster.name)
    return replace(site, region=infra.region or "", zone=infra.zone or "", gpus=dict(sorted(gpus.items())))


def cloud_site(cloud: Cloud, prices_loaded_at: datetime | None) -> Site:
    return replace(
        _shared_settings(cloud),
        regions=tuple(region.lower() for region in cloud.regions),
        zone_ids=cloud.zone_ids,
        prices_loaded_at=prices_loaded_at,
        discount_percent=cloud.discount_percent,
        named_prices={name.lower(): Decimal(usd) for name, usd in cloud.usd_per_hour.items()},
    )


def provider_names() -> list[str]:
    return list(Provider.objects.values_list("name", flat=True)) or [LOCAL]


def set_providers(names: Iterable[str]) -> bool:
    """Return whether that changed anything."""
    wanted = list(dict.fromkeys(names))
    if wanted == provider_names():
        return False
    Provider.objects.all().delete()
    Provider.objects.bulk_create(Provider(name=name) for name in wanted)
    return True


def load_sites(names: list[str]) -> dict[str, Site]:
    """The named sites, in that order. A name that means nothing is left out."""
    sites = {LOCAL: Site(LOCAL, LOCAL, LOCAL)}
    if clouds := [name for name in names if name in CLOUDS]:
        rows = {cloud.name: cloud for cloud in Cloud.objects.all()}
        loaded = dict(PriceList.objects.values_list("cloud", "loaded_at"))
        sites |= {name: cloud_site(rows.get(name) or Cloud(name=name), loaded.get(name)) for name in clouds}
    if len(clouds) < len(names):
        clusters = Cluster.objects.filter(name__in=names).prefetch_related("gpu_types")
        sites |= {cluster.name: cluster_site(cluster) for cluster in clusters}
    return {name: sites[name] for name in names if name in sites}


def site_clouds() -> dict[str, str]:
    """Every name that a site can have, with its cloud as in a placement."""
    clusters = {cluster.name: cluster.cloud for cluster in Cluster.objects.all()}
    return clusters | {name: name for name in (LOCAL, *CLOUDS)}


def simulated_clusters() -> set[str]:
    return {name for app in hooks.installed() for names in app.simulated_clusters for name in names()}


def azure_account() -> str:
    return Cloud.objects.filter(name="azure").values_list("storage_account", flat=True).first() or ""
