"""Whether jobs have somewhere to run, and a price there."""

from collections.abc import Iterator
from datetime import timedelta

from django.conf import settings
from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.module_loading import import_string
from django.utils.timesince import timesince

from gpuplatform.core.findings import Finding, failed, off, ok, warning
from jobs.backends import local_runner_allowed
from jobs.catalog.models import Cloud, Cluster, PriceList, SiteSettings
from jobs.catalog.offers import region_of_zone_name
from jobs.catalog.placement import LOCAL, PRICED_CLOUDS
from jobs.catalog.sites import Site, load_sites, provider_names
from jobs.catalog.validation import regions_error
from jobs.models import Attempt

OLD_PRICES = timedelta(days=7)
ZONE_IDS_COMMAND = (
    "aws ec2 describe-availability-zones --region REGION --output text "
    "--query \"AvailabilityZones[].[join(': ', [ZoneName, ZoneId])]\""
)


def skypilot() -> Iterator[Finding]:
    if settings.SKYPILOT_API_SERVER_ENDPOINT:
        yield from import_string("jobs.sky_launch.doctor.check_server")()
    elif local_runner_allowed():
        yield off("Jobs run on the local runner. SKYPILOT_API_SERVER_ENDPOINT connects a server.")
        if not settings.BUBBLEWRAP:
            yield warning(
                "Local jobs have no sandbox, so only admins may run them. Install the system's bubblewrap, "
                "allow user namespaces, and start `up` again."
            )
    else:
        yield failed("No job can run, as the local runner is off. Set SKYPILOT_API_SERVER_ENDPOINT.")


def providers() -> Iterator[Finding]:
    sites = load_sites([name for name in provider_names() if name != LOCAL or local_runner_allowed()])
    if not sites:
        yield failed("Jobs have nowhere to run. Name clouds or clusters under `providers`, and run `apply`.")
    for site in sites.values():
        if site.is_cluster:
            yield _rate_card(site)
        elif site.name in PRICED_CLOUDS:
            yield _prices(PriceList.objects.filter(cloud=site.name).first() or PriceList(cloud=site.name))
        else:
            yield warning(f"{site.name} has no price catalog here, so its jobs are unpriced.")
    if "aws" in sites:
        yield from _zone_ids(sites["aws"])
    for row in [*Cloud.objects.filter(name__in=sites), *Cluster.objects.filter(name__in=sites)]:
        for error in _setting_errors(row):
            yield warning(f"Correct the settings of {row}. {error}")


def _zone_ids(aws: Site) -> Iterator[Finding]:
    estimated = Attempt.objects.filter(provider="aws", rate_estimated=True).exclude(region="")
    in_use = {*aws.regions, *estimated.values_list("region", flat=True).distinct()}
    missing = in_use - {region_of_zone_name("aws", zone) for zone in aws.zone_ids}
    if missing or not aws.zone_ids:
        regions = ", ".join(sorted(missing)) or "any region"
        yield warning(
            f"aws has no `zone_ids` for {regions}, so spot there is billed at an estimate. In SkyPilot's "
            f"account, run `{ZONE_IDS_COMMAND}` for each region, and paste the lines under Providers > aws."
        )


def _setting_errors(row: SiteSettings) -> Iterator[str]:
    """They may be older than a check, or than the prices."""
    try:
        row.clean()
    except ValidationError as error:
        yield from error.messages
    if isinstance(row, Cloud) and (unlisted := regions_error(row.name, row.regions, row.listed_regions())):
        yield unlisted
    if isinstance(row, Cloud) and (misspelt := row.instance_types_error(row.usd_per_hour)):
        yield misspelt


def _rate_card(site: Site) -> Finding:
    unpriced = [gpu.name for gpu in site.gpus.values() if gpu.usd_per_hour is None]
    if unpriced or not site.gpus:
        names = ", ".join(unpriced) or "any GPU"
        return warning(f"{site.name} has no rate for {names}. Set `usd_per_gpu_hour`.")
    return ok(f"{site.name} has a rate for {', '.join(gpu.name for gpu in site.gpus.values())}.")


def _prices(prices: PriceList) -> Finding:
    fix = f"{prices.error} Run `gpuplatform sync_prices`, and check GPUPLATFORM_PRICE_SOURCE."
    if prices.loaded_at is None:
        return failed(f"{prices.cloud} has no prices. {fix}")
    age = f"The prices of {prices.cloud} are {timesince(prices.loaded_at)} old."
    if prices.error or timezone.now() - prices.loaded_at > OLD_PRICES:
        return warning(f"{age} {fix}")
    return ok(age)
