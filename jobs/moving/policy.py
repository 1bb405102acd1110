from dataclasses import replace

from jobs.admission import approval
from jobs.admission.amounts import of_offer
from jobs.admission.models import Approval
from jobs.models import Job
from jobs.moving.models import Move
from jobs.moving.places import is_among, place_of
from jobs.policy.base import Option, Outcome, Plan, Policy, Stage, Submission, changed, refused
from jobs.spec.model import Priority


class MovingPolicy(Policy):
    """For a job that has moved on, the places that it has not tried come first, then those left longest ago.

    It only orders, and precedes the policies that act on the best offer.
    """

    name = "moving"

    def apply(self, plan: Plan, submission: Submission) -> Outcome | None:
        if submission.stage is not Stage.DISPATCH or not submission.remote_name or not plan.options:
            return None
        moves = list(Move.objects.filter(job__remote_name=submission.remote_name))
        if not moves:
            return None
        job = moves[0].job
        if any(move.remote_name for move in moves):
            # A launched job keeps its limits, which someone may have raised.
            plan = replace(
                plan, spec=replace(plan.spec, max_duration=job.max_duration, max_cost=job.max_cost)
            )
        if job.attempts.exists():
            return _stay(plan, job)

        allowed = approval.allowed_price(job.team_id, job.user_id, Approval.objects.filter(job=job).first())

        def rank(option: Option) -> tuple[bool, int]:
            is_dear = allowed is not None and of_offer(option.offer).usd_per_hour > allowed
            place = place_of(option.offer)
            left = max((move.pk for move in moves if is_among(place, move.places)), default=0)
            return is_dear and plan.priority is not Priority.EMERGENCY, left

        sites = dict.fromkeys(move.places[0].partition("/")[0] for move in moves)
        message = f"It has waited in vain on {', '.join(sites)}, so places that it has not tried come first."
        options = tuple(sorted(plan.options, key=rank))
        passed_over = frozenset(place.partition("/")[0] for move in moves for place in move.places)
        return changed(replace(plan, options=options, left=passed_over), message)


def _stay(plan: Plan, job: Job) -> Outcome:
    """It got machines while it was leaving, and its commands may have begun there."""
    attempt = job.attempts.latest("started_at")
    site = attempt.cluster or attempt.provider
    options = tuple(option for option in plan.options if option.offer.site == site)
    if not options:
        return refused(f"It began on {site}, which can no longer take it. Submit it again.", "cloud")
    return changed(replace(plan, options=options), f"It has had machines on {site}, so it stays there.")
