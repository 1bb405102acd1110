from dataclasses import replace

from gpuplatform.accounts.access import manages_team
from gpuplatform.accounts.audit import audit
from jobs.policy.base import Outcome, Plan, Policy, Stage, Submission, passed, refused
from jobs.spec.model import Priority

FIELD = "resources.priority_class"

# SkyPilot's `resources.priority`, which orders the managed jobs that wait for a launch slot.
SKY_PRIORITY = {
    Priority.EMERGENCY: 1000,
    Priority.INTERACTIVE: 500,
    Priority.AUTOMATED: 0,
    Priority.LOWEST: -500,
}


def class_of(sky_priority: int) -> Priority:
    """The highest class that the number reaches."""
    return next((name for name, floor in SKY_PRIORITY.items() if sky_priority >= floor), Priority.LOWEST)


class PriorityPolicy(Policy):
    """Every job has a priority class. `emergency` needs a lead or an admin, on every provider."""

    name = "priority"

    def apply(self, plan: Plan, submission: Submission) -> Outcome:
        message = f"Runs at {plan.priority} priority."
        if plan.priority is Priority.EMERGENCY:
            user, owner = submission.user, plan.cost_owner
            # Without a cost owner the job is refused already, and nobody can say whose lead is needed.
            if owner and not manages_team(user, owner.team_id):
                return refused(
                    f"Only a lead of team {owner.team.name} or an admin may use emergency priority. "
                    f"Ask one to submit the job, or set {FIELD} to interactive.",
                    FIELD,
                    "emergency_not_allowed",
                )
            if owner and submission.stage is Stage.ADMISSION:
                way = "sky" if submission.from_sky else "platform"
                name = plan.spec.name or "(no name)"
                audit(user, "job.emergency", name, cost_owner=owner.name, through=way)
            message = "Runs at emergency priority, which is recorded in the audit log."
        if not SKY_PRIORITY[plan.priority]:
            # SkyPilot's default. Naming it would contradict a priority on another task of the pipeline.
            return passed(message)
        ranked = {"priority": SKY_PRIORITY[plan.priority]}
        options = tuple(option.adding(resources=ranked) for option in plan.options)
        return passed(message, plan=replace(plan, options=options))
