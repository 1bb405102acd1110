"""Whether the SkyPilot server answers us, asks us before it launches, and has what our settings name."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

import sky
from django.conf import settings
from django.utils import timezone
from django.utils.http import urlsafe_base64_decode

from gpuplatform.accounts.models import Team
from gpuplatform.core.findings import Finding, failed, ok, warning
from jobs.backends.base import BackendError
from jobs.backends.skypilot.server import Server, one_line
from jobs.catalog.offers import DEFAULT_AWS_REGIONS
from jobs.catalog.sites import Site, load_sites, provider_names
from jobs.catalog.workspaces import limits_of, stored_workspace
from jobs.sky_launch import claims
from jobs.sky_launch.models import SetupFault
from jobs.sky_launch.probe import SECONDS, ProbeResult, connect, probe, read_workspaces, validation_error

RENEW_TOKEN_WITHIN = timedelta(days=14)
INSTALL = "Run `gpuplatform sky_policy FOLDER`, and do as it says."
CONSOLIDATE = "Set {}.controller.consolidation_mode: true in its config."
ADVICE = {
    SetupFault.NO_POLICY: f"It has no admin policy of ours. {SetupFault.NO_POLICY.label} {INSTALL}",
    SetupFault.NO_PLUGIN: f"It lacks our plugin. {SetupFault.NO_PLUGIN.label} {INSTALL}",
    SetupFault.JOBS_CONTROLLER: f"{SetupFault.JOBS_CONTROLLER.label} {CONSOLIDATE.format('jobs')}",
    SetupFault.SERVE_CONTROLLER: f"{SetupFault.SERVE_CONTROLLER.label} {CONSOLIDATE.format('serve')}",
}


def check_server() -> Iterator[Finding]:
    yield from _token_expiry(settings.SKYPILOT_SERVICE_ACCOUNT_TOKEN)
    server, sites = connect(), load_sites(provider_names())
    try:
        health = server.get("/api/health", SECONDS)
        version = str(health.get("version") or "") if isinstance(health, dict) else ""
        if version.split(".")[:2] == sky.__version__.split(".")[:2]:
            yield ok(f"SkyPilot {version} answers.")
        elif version:
            yield warning(f"The server runs SkyPilot {version}. Run {sky.__version__} there, as here.")
        yield from _workspaces(server, list(sites.values()))
        places = claims.places_to_inspect(sites.values())
        result = probe(server, places)
        yield from _admin_policy(result)
        yield from claims.findings(places, result.report.get("places"))
        if "aws" in sites and SetupFault.BROKEN_POLICY not in result.faults:
            yield from _aws_regions(server, sites["aws"])
    except BackendError as error:
        yield failed(f"{error} Check SKYPILOT_API_SERVER_ENDPOINT, and that the server runs.")


def _token_expiry(token: str) -> Iterator[Finding]:
    """SkyPilot's tokens are JWTs. Whether one is accepted shows in the calls that follow."""
    try:
        expiry = json.loads(urlsafe_base64_decode(token.split(".")[1])).get("e")
    except (IndexError, ValueError, AttributeError):
        return
    if expiry is None:
        yield ok("Its token never expires.")
        return
    expires_at = datetime.fromtimestamp(expiry, UTC)
    day, renew = f"{expires_at:%Y-%m-%d}", "Put a new one in SKYPILOT_SERVICE_ACCOUNT_TOKEN."
    if expires_at <= timezone.now():
        yield failed(f"Its token expired on {day}, so no job is launched, followed or stopped. {renew}")
    elif expires_at < timezone.now() + RENEW_TOKEN_WITHIN:
        yield warning(f"Its token expires on {day}. {renew}")
    else:
        yield ok(f"Its token is valid until {day}.")


def _admin_policy(result: ProbeResult) -> Iterator[Finding]:
    if SetupFault.BROKEN_POLICY in result.faults:
        effect = "no launch is governed" if result.report.get("mode") == "warn" else "every launch fails"
        yield failed(f"Its admin policy does not work, so {effect}: {result.message} {INSTALL}")
        return
    if SetupFault.NO_POLICY not in result.faults:
        yield ok("Its admin policy reaches this platform.")
        if not result.report:
            yield warning(f"That policy is older or a plain URL, so warn mode covers no outage. {INSTALL}")
    yield from (warning(ADVICE[fault]) for fault in result.faults)


def _workspaces(server: Server, sites: list[Site]) -> Iterator[Finding]:
    teams = Team.objects.exclude(workspace="")
    if teams:
        read_workspaces(server)
    for team in teams:
        workspace, subject = stored_workspace(team.workspace), f"Team {team}'s workspace {team.workspace}"
        if workspace is None:
            yield failed(
                f"{subject} is missing, or hidden from our account. Create it, or add the account to its "
                "allowed_users."
            )
        elif not workspace.is_open:
            yield failed(f"{subject} is not open to our account. Add the account to its allowed_users.")
        elif allowed := [site.name for site in sites if limits_of(workspace).allows(site)]:
            yield ok(f"{subject} allows {', '.join(allowed)}.")
        else:
            yield failed(f"{subject} allows none of the providers. Allow one in SkyPilot's config.")


def _aws_regions(server: Server, aws: Site) -> Iterator[Finding]:
    for region in aws.regions:
        if region not in DEFAULT_AWS_REGIONS:
            error = validation_error(server, {"resources": {"infra": f"aws/{region}"}, "run": "true"})
            if error is None:
                yield ok(f"It accepts the AWS region {region}, which needs an opt-in.")
            else:
                yield failed(
                    f"It refuses the AWS region {region}, which fails each job that may go there. Enable it "
                    f"in the account, or remove it from `regions`. {one_line(error, limit=200)}"
                )
