"""A job gets the default for each limit that it does not name, and none above the ceiling."""

from dataclasses import replace

from jobs.limits.in_force import InForce, in_force
from jobs.limits.models import DEFAULT_OF
from jobs.policy.base import Outcome, Plan, Policy, Stage, Submission, changed, passed, refused
from jobs.spec.limits import as_shown, as_written


class LimitsPolicy(Policy):
    """After the cost owner. From here on, the spec's limits are those that the job will run under."""

    name = "limits"

    def apply(self, plan: Plan, submission: Submission) -> Outcome | None:
        rules = in_force(plan.cost_owner.team_id if plan.cost_owner else None, submission.user.pk)
        if submission.is_service or submission.in_pool:
            return _without_limits(plan, rules)
        limits, said = {}, []
        for key, default_key in DEFAULT_OF.items():
            limit, ceiling, why = getattr(plan.spec, key), getattr(rules, key), ""
            if limit is None:
                limit, why = getattr(rules, default_key), " by default"
            elif ceiling and limit > ceiling:
                # A job that was admitted does not fail because the ceiling came down while it waited.
                if submission.stage is not Stage.DISPATCH:
                    message = (
                        f"{key} is {as_shown(limit)}, above the ceiling of {as_shown(ceiling)}. "
                        "Lower it, or ask an admin to raise the ceiling."
                    )
                    return refused(message, key, "over_ceiling")
                limit, why = ceiling, ", the new ceiling"
            if limit:
                limits[key] = limit
                said.append(f"{as_shown(limit)} ({key}{why})")
        if not limits:
            return None
        message = f"It is stopped after {' or '.join(said)}."
        limited = replace(plan.spec, **limits)
        is_changed = limited != plan.spec
        if submission.from_sky:  # Discovery reads them from there.
            labels = {key: as_written(limit) for key, limit in limits.items()}
            limited = replace(limited, labels={**limited.labels, **labels})
        plan = replace(plan, spec=limited)
        if submission.has_machines:
            message = "A running cluster keeps the limits that it has. Raise them on its job's page."
            return passed(message, message, plan=plan)
        return changed(plan, message) if is_changed else passed(message, plan=plan)


def _without_limits(plan: Plan, rules: InForce) -> Outcome | None:
    message = "A service, a pool or a job in a pool takes no max_duration or max_cost."
    if plan.spec.max_duration or plan.spec.max_cost:
        return refused(f"{message} Remove the label.", "resources.labels", "not_allowed")
    if rules.default_duration or rules.default_cost:
        return passed(message, f"{message} The limits that hold for other jobs will not stop it.")
    return None


class PricedPolicy(Policy):
    """Before placement. An unknown price is not free, so a job with a `max_cost` needs a known one."""

    name = "max_cost"

    def apply(self, plan: Plan, submission: Submission) -> Outcome | None:
        priced = tuple(option for option in plan.options if option.offer.usd_per_hour is not None)
        if plan.spec.max_cost is None or len(priced) == len(plan.options):
            return None
        if priced:
            return changed(replace(plan, options=priced), "Left out offers that have no price.")
        message = (
            f"Its max_cost of {as_shown(plan.spec.max_cost)} cannot be kept, as these machines have no "
            f"price on {plan.options[0].offer.site}. Run it elsewhere, or ask an admin to set their rate."
        )
        return refused(message, "max_cost", "unpriced")
