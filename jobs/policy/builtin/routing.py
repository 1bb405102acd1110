from dataclasses import replace

from jobs.catalog.offers import is_asked_for
from jobs.policy.base import Option, Outcome, Plan, Policy, Submission, changed, passed


class RoutingPolicy(Policy):
    """An accelerator that has a rule goes to the rule's site, unless the job pins its cloud."""

    name = "routing"

    def apply(self, plan: Plan, submission: Submission) -> Outcome | None:
        groups: dict[tuple[int, str], list[Option]] = {}
        for option in plan.options:
            groups.setdefault((id(option.request), option.offer.placement.accelerator), []).append(option)

        dropped: set[int] = set()
        messages, warnings = [], []
        for (_, gpu), options in groups.items():
            routed = [site for site in plan.sites.values() if gpu.upper() in site.routes]
            if not routed:
                continue
            names = [site.name for site in routed]
            rule = f"{gpu} jobs go to {' or '.join(names)}"
            request = options[0].request
            if any(option.offer.site in names for option in options):
                dropped.update(id(option) for option in options if option.offer.site not in names)
                messages.append(f"{rule}.")
            elif request.region or not any(is_asked_for(site, request) for site in routed):
                messages.append(f"{rule}, but this one is pinned to {request.cloud or request.region}.")
            else:
                messages.append(f"{rule}, which cannot take this one.")
                warnings.append(f"{rule}, but nothing there fits this job, so it runs elsewhere.")
        if not messages:
            return None
        message, once = " ".join(dict.fromkeys(messages)), dict.fromkeys(warnings)
        if not dropped:
            return passed(message, *once)
        kept = tuple(option for option in plan.options if id(option) not in dropped)
        return changed(replace(plan, options=kept), message, *once)
