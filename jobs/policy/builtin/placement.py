from dataclasses import replace
from datetime import timedelta

from django.conf import settings
from django.utils import timezone
from django.utils.timesince import timesince

from gpuplatform.accounts.access import is_admin
from gpuplatform.core.money import dollars
from jobs.backends import local_runner_allowed
from jobs.catalog.offers import by_price, find_offers
from jobs.catalog.placement import LOCAL, PRICED_CLOUDS, Placement
from jobs.catalog.sites import Site, load_sites, provider_names
from jobs.catalog.suggestions import explain_no_offer, likely_meant
from jobs.catalog.workspaces import DEFAULT_WORKSPACE, WorkspaceLimits, limits_of, stored_workspace
from jobs.policy.base import Option, Outcome, Plan, Policy, Submission, changed, passed, refused

MAX_OPTIONS = 10
STALE_PRICES = timedelta(days=7)
NO_PROVIDER = (
    "Jobs have nowhere to run: the local runner is off, because SkyPilot is configured or this server is "
    "open to the network. An admin must name clouds or clusters under `providers`, in the organisation file "
    "or on the Providers page."
)
NO_SANDBOX = (
    "Only admins may use the local runner here, as this machine cannot sandbox its jobs. An admin can "
    "connect SkyPilot, or see what is missing with `gpuplatform doctor skypilot`."
)


class OffersPolicy(Policy):
    """Finds every offer that fits the job, best first. Later policies narrow them."""

    name = "offers"

    def apply(self, plan: Plan, submission: Submission) -> Outcome:
        has_local = local_runner_allowed() and not submission.from_sky
        # Outside a sandbox, a job could read the platform's keys.
        lacks_sandbox = has_local and not settings.BUBBLEWRAP and not is_admin(submission.user)
        has_local = has_local and not lacks_sandbox
        sites = load_sites([name for name in provider_names() if has_local or name != LOCAL])
        if not sites and lacks_sandbox:
            return refused(NO_SANDBOX, "cloud", "no_sandbox")
        if not sites:
            return refused(NO_PROVIDER, "cloud", "no_provider")
        spec, among = plan.spec, list(sites.values())
        found = [
            (rank if spec.ordered else 0, Option(offer, request))
            for rank, request in enumerate(spec.requests)
            for offer in find_offers(request, spec.num_nodes, among, lenient=submission.from_sky)
        ]
        if not found:
            problem = explain_no_offer(spec.requests[0], spec.num_nodes, among)
            others = " None of the job's other choices is offered either." if len(spec.requests) > 1 else ""
            return refused(problem.message + others, problem.field, problem.code)
        if workspace := submission.workspace or _workspace_of(plan):
            sites = {name: site for name, site in sites.items() if workspace.allows(site)}
            fitting = ", ".join(dict.fromkeys(option.offer.site for _, option in found))
            found = [(rank, option) for rank, option in found if option.offer.site in sites]
            if not found:
                message = (
                    f"This job fits only at {fitting}, which the SkyPilot workspace {workspace.name} may not "
                    f"use. Of our providers, it allows {', '.join(sites) or 'none'}."
                )
                return refused(message, "cloud", "workspace_forbids")
        found.sort(key=lambda pair: (pair[0], by_price(pair[1].offer)))
        options = tuple(option for _, option in found)
        names = ", ".join(dict.fromkeys(option.offer.site for option in options))
        count = f"{len(options)} offers fit" if len(options) > 1 else "One offer fits"
        # A site that takes any name, or another of the job's choices, would hide a typo.
        meant = likely_meant((each.accelerator.name for each in spec.requests if each.accelerator), among)
        warnings = (f"{name} is no known GPU. Did you mean {gpu}?" for name, gpu in meant.items())
        return passed(f"{count}, at {names}.", *warnings, plan=replace(plan, options=options, sites=sites))


def _workspace_of(plan: Plan) -> WorkspaceLimits | None:
    """None for one that has not been read. If it is missing, SkyPilot refuses the launch and says so."""
    if plan.cost_owner is None or not settings.SKYPILOT_API_SERVER_ENDPOINT:
        return None
    workspace = stored_workspace(plan.cost_owner.team.workspace or DEFAULT_WORKSPACE)
    return limits_of(workspace) if workspace else None


class PlacementPolicy(Policy):
    """Settles on the best offer that is left, and on a few fallbacks."""

    name = "placement"

    def apply(self, plan: Plan, submission: Submission) -> Outcome | None:
        if not plan.options:
            return None
        options = shortlist(plan.options)
        best = options[0].offer
        message = f"Runs on {best}."
        if best.placement.spot and best.usd_per_hour is not None and best.on_demand_usd_per_hour:
            saving = best.on_demand_usd_per_hour - best.usd_per_hour
            if saving > 0:
                share = saving / best.on_demand_usd_per_hour
                message += f" Spot saves {dollars(saving)} an hour ({share:.0%})."
        if best.list_usd_per_hour is not None:
            message += f" That is an agreed price; the list has {dollars(best.list_usd_per_hour)}."
        warnings = _warnings(plan, options[0], plan.site_of(options[0]))
        return changed(replace(plan, options=options), message, *warnings)


def shortlist(options: tuple[Option, ...]) -> tuple[Option, ...]:
    """The best of each kind before a second of any, since one shortage takes a whole kind."""
    is_local = options[0].offer.site == LOCAL  # one job has one backend
    distinct: dict[Placement, Option] = {}
    for option in options:
        if (option.offer.site == LOCAL) == is_local:
            distinct.setdefault(option.offer.placement, option)
    best_of_kind: dict[tuple[str, bool, str], Placement] = {}
    for placement, option in distinct.items():
        best_of_kind.setdefault((option.offer.site, placement.spot, placement.accelerator), placement)
    kept = list(dict.fromkeys([*best_of_kind.values(), *distinct]))[:MAX_OPTIONS]
    return tuple(option for placement, option in distinct.items() if placement in kept)


def _warnings(plan: Plan, option: Option, site: Site) -> list[str]:
    warnings = []
    if option.offer.usd_per_hour is None and site.prices_loaded_at:
        warnings.append("SkyPilot picks this job's machine, so its price is not known yet.")
    elif option.offer.usd_per_hour is None and (option.offer.placement.gpus or site.cloud != LOCAL):
        if site.is_cluster:
            cause = f"{site.name} has no rate for {option.offer.placement.accelerator or 'any GPU'}"
        else:
            hint = " (`sync_prices` loads them)" if site.name in PRICED_CLOUDS else ""
            cause = f"No prices are loaded for {site.name}{hint}"
        warnings.append(f"{cause}, so this job's cost will show as unpriced.")
    if option.offer.is_agreed and option.offer.list_usd_per_hour is None and site.prices_loaded_at:
        warnings.append(
            f"{option.offer.placement.instance_type} has an agreed price and no list price. SkyPilot "
            "launches it only if an admin has given it a price in SkyPilot's own catalog too."
        )
    if site.prices_loaded_at and timezone.now() - site.prices_loaded_at > STALE_PRICES:
        warnings.append(f"The prices of {site.name} are {timesince(site.prices_loaded_at, depth=1)} old.")
    if site.is_cluster and option.request.extras.get("disk_tier", "best") != "best":
        warnings.append(f"disk_tier has no effect on {site.name}.")
    if site.cloud == LOCAL:
        if plan.spec.num_nodes > 1:
            warnings.append(f"The local runner starts one process, not {plan.spec.num_nodes} nodes.")
        if plan.spec.hooks:
            warnings.append("The local runner runs no hooks.")
        if paths := [path for path, mount in plan.spec.mounts.items() if not mount.is_local]:
            warnings.append(f"The local runner mounts no buckets, so {', '.join(paths)} will be missing.")
    return warnings
