from dataclasses import replace

from jobs.policy.base import Outcome, Plan, Policy, Submission, changed, refused

MAX_GPUS_WITHOUT_TICKET = 16


class TicketForLargeJobs(Policy):
    """A large job names the ticket that approved it, and finds it in $TICKET."""

    name = "ticket"

    def apply(self, plan: Plan, submission: Submission) -> Outcome | None:
        if all(option.offer.placement.gpus <= MAX_GPUS_WITHOUT_TICKET for option in plan.options):
            return None
        ticket = plan.spec.labels.get("ticket")
        if not ticket:
            return refused(f"Over {MAX_GPUS_WITHOUT_TICKET} GPUs, add the label ticket.", "labels.ticket")
        options = tuple(replace(option, envs={**option.envs, "TICKET": ticket}) for option in plan.options)
        return changed(replace(plan, options=options), f"Approved in {ticket}.")
