"""Both policies see every offer, and leave out those that a job may not take. Waiting is decided later."""

from dataclasses import replace
from decimal import ROUND_DOWN, Decimal

from gpuplatform.core.money import MICRO, dollars
from jobs.admission import approval, caps
from jobs.admission.amounts import of_offer
from jobs.models import Job
from jobs.policy.base import Outcome, Plan, Policy, Stage, Submission, changed, passed, refused
from jobs.spec.model import Priority


def _applies(plan: Plan, submission: Submission) -> bool:
    is_exempt = submission.has_machines or plan.priority is Priority.EMERGENCY
    return bool(plan.options and plan.cost_owner) and not is_exempt


def team_id_of(plan: Plan) -> int | None:
    return plan.cost_owner.team_id if plan.cost_owner else None


class CapsPolicy(Policy):
    """Refuses a job that could never fit under its user's and its team's caps."""

    name = caps.CAPS

    def apply(self, plan: Plan, submission: Submission) -> Outcome | None:
        in_force = caps.caps_for(submission.user.pk, team_id_of(plan)) if _applies(plan, submission) else []
        if not in_force:
            return None
        options = plan.options
        for cap in in_force:
            needs = [cap.measure(of_offer(option.offer)) for option in options]
            if min(needs) > cap.limit:
                is_assumed = (
                    cap.key != "max_gpus" and options[needs.index(min(needs))].offer.usd_per_hour is None
                )
                assumed = " (assumed, as its price is not known)" if is_assumed else ""
                message = (
                    f"This job needs {cap.show(min(needs))}{assumed}, so it could never fit under {cap}. "
                    f"Ask for less, or ask an admin to raise {cap.key}."
                )
                return refused(message, "resources", "over_cap")
            options = tuple(option for option, need in zip(options, needs, strict=True) if need <= cap.limit)
        message = f"It starts once there is room under {' and '.join(map(str, in_force))}."
        if len(options) == len(plan.options):
            return passed(message)
        return changed(replace(plan, options=options), f"{message} Offers above that are left out.")


class ApprovalPolicy(Policy):
    """A job whose own placement needs no approval does not wait for one because of a dear fallback."""

    name = approval.APPROVAL

    def apply(self, plan: Plan, submission: Submission) -> Outcome | None:
        if not _applies(plan, submission):
            return None
        threshold = approval.allowed_price(team_id_of(plan), submission.user.pk, None)
        if threshold is None:
            return None
        approved, together, in_sweep = _standing(submission)
        share = (threshold / together).quantize(MICRO, ROUND_DOWN)
        allowed = approved if approved is not None and in_sweep else max(share, approved or share)
        limit = f"{dollars(allowed)} an hour"
        if of_offer(plan.options[0].offer).usd_per_hour > allowed:
            message = f"Above {limit}, it waits until a lead of its team or an admin approves it."
            if together > 1:
                message = (
                    f"Above {dollars(threshold)} an hour for all its jobs together, the sweep waits until "
                    "a lead of its team or an admin approves it."
                )
            # A warning would stay on the page of a job that has been approved.
            return passed(message, *([message] if submission.stage is Stage.PREVIEW else []))
        options = tuple(option for option in plan.options if of_offer(option.offer).usd_per_hour <= allowed)
        message = f"It needs no approval up to {limit}{', its share of the sweep' if together > 1 else ''}."
        if approved == allowed:
            message = f"It is approved up to {limit}."
        if len(options) == len(plan.options):
            return passed(message)
        return changed(replace(plan, options=options), f"{message} Dearer fallbacks are left out.")


def _standing(submission: Submission) -> tuple[Decimal | None, int, bool]:
    """The job's approved price, how many jobs share what needs no approval, and whether it is a sweep's."""
    if submission.stage is not Stage.DISPATCH:
        return None, submission.together, submission.together > 1
    job = Job.objects.filter(remote_name=submission.remote_name)
    approved, sweep_id = job.values_list("approval__approved_usd_per_hour", "sweep").first() or (None, None)
    return approved, max(1, approval.never_approved(sweep_id)) if sweep_id else 1, bool(sweep_id)
