"""Agreed prices: a cloud's discount, and its named prices by instance type. Both apply on demand only."""

from collections.abc import Iterable
from decimal import Decimal

from django.db.models import Case, DecimalField, F, Q, QuerySet, Value, When
from django.db.models.functions import Round

from jobs.catalog.models import Machine
from jobs.catalog.placement import Offer, Placement
from jobs.catalog.sites import Site

# GCP bills the GPUs that are attached to an N1 host apart, so a price for the host's type is not theirs.
NO_GPUS_ATTACHED = Q(accelerator="") | Q(default_cpus=0)
HAS_PRICE = Q(on_demand_usd_per_hour__isnull=False) | Q(spot_usd_per_hour__isnull=False)


def priced_machines(sites: Iterable[Site]) -> QuerySet[Machine]:
    """The machines of these clouds, with the on-demand prices that the organisation pays."""
    clouds = list(sites)
    prices = {
        "on_demand_usd_per_hour": _agreed("usd_per_hour", clouds),
        "dearest_on_demand_usd_per_hour": _agreed("dearest_usd_per_hour", clouds),
    }
    return Machine.listed.filter(cloud__in=[site.cloud for site in clouds]).annotate(**prices)


def _agreed(list_price: str, sites: list[Site]) -> Case:
    cases = []
    for site in sites:
        for name, usd in site.named_prices.items():
            cases.append(
                When(NO_GPUS_ATTACHED, cloud=site.cloud, instance_type__iexact=name, then=Value(usd))
            )
        if site.discount_percent:
            discounted = Round(F(list_price) * (1 - site.discount_percent / 100), 6)
            cases.append(When(cloud=site.cloud, then=discounted))
    return Case(*cases, default=F(list_price), output_field=DecimalField())


def unlisted_offer(site: Site, placement: Placement) -> Offer:
    """For machines that no catalog of ours has. Only a named price can price them."""
    usd = _named_price(site, placement)
    if usd is None or placement.spot:
        return Offer(placement, site.provider)
    usd *= placement.nodes
    return Offer(placement, site.provider, usd_per_hour=usd, on_demand_usd_per_hour=usd, is_agreed=True)


def _named_price(site: Site, placement: Placement) -> Decimal | None:
    instance_type = placement.instance_type.lower()
    is_attached = instance_type.startswith("n1-") or placement.accelerator.startswith("tpu-")
    if site.cloud == "gcp" and placement.accelerator and is_attached:
        return None
    return site.named_prices.get(instance_type)
