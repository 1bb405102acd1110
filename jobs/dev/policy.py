"""`dev: "true"`: someone is waiting at it, and the reaper leaves it alone, so it is small and short-lived."""

from dataclasses import replace
from decimal import Decimal

from gpuplatform.core.money import plain
from jobs.dev.models import DevRule
from jobs.policy.base import Outcome, Plan, Policy, Submission, changed, passed, refused
from jobs.spec.model import Priority, Request, Spot


class DevPolicy(Policy):
    """Before placement and priority."""

    name = "dev"

    def apply(self, plan: Plan, submission: Submission) -> Outcome | None:
        spec = plan.spec
        if not spec.is_dev:
            return None
        rule = DevRule.current()

        def gpus(request: Request) -> Decimal:
            return request.accelerator.count * spec.num_nodes if request.accelerator else Decimal(0)

        requests = tuple(
            replace(request, spot=Spot.NEVER) for request in spec.requests if gpus(request) <= rule.max_gpus
        )
        if not requests:
            return _over_cap(rule, min(map(gpus, spec.requests)), "resources.accelerators")
        priority = Priority.EMERGENCY if spec.priority is Priority.EMERGENCY else Priority.INTERACTIVE
        message = (
            f"A dev environment: {priority} priority, on-demand machines, at most {_cap(rule)}. "
            f"It ends {plain(rule.lifetime_hours)} h after it starts, unless you extend it."
        )
        limited = replace(spec, requests=requests, priority=priority)
        return passed(message) if limited == spec else changed(replace(plan, spec=limited), message)


class DevCapPolicy(Policy):
    """After placement, which alone knows the GPUs that come with an instance type."""

    name = "dev_cap"

    def apply(self, plan: Plan, submission: Submission) -> Outcome | None:
        if not plan.spec.is_dev or not plan.options:
            return None
        rule = DevRule.current()
        within = tuple(option for option in plan.options if option.offer.placement.gpus <= rule.max_gpus)
        if within == plan.options:
            return None
        if within:
            return changed(replace(plan, options=within), f"Left out offers with more than {_cap(rule)}.")
        if not any(request.accelerator is None or request.instance_type for request in plan.spec.requests):
            return None  # the count is written in the spec, and has been refused already
        return _over_cap(rule, plan.options[0].offer.placement.gpus, "resources.instance_type")


def _cap(rule: DevRule) -> str:
    return f"{plain(rule.max_gpus)} GPU{'' if rule.max_gpus == 1 else 's'}"


def _over_cap(rule: DevRule, gpus: Decimal, field: str) -> Outcome:
    message = (
        f"A dev environment may have at most {_cap(rule)}, and this one would have {plain(gpus)}. "
        "Ask for fewer, or remove the dev label to run it as a job."
    )
    return refused(message, field, "dev_cap")
