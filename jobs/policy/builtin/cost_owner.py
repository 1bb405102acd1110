from dataclasses import replace
from unicodedata import normalize

from gpuplatform.accounts.access import cost_owners_of
from jobs.policy.base import Outcome, Plan, Policy, Submission, passed, refused
from jobs.spec.model import COST_OWNER_LABEL

FIELD = f"labels.{COST_OWNER_LABEL}"


class CostOwnerPolicy(Policy):
    """Every job is billed to a cost owner of one of its submitter's teams."""

    name = "cost_owner"

    def apply(self, plan: Plan, submission: Submission) -> Outcome:
        valid = {owner.name: owner for owner in cost_owners_of(submission.user)}
        named = plan.spec.labels.get(COST_OWNER_LABEL, "")
        # macOS writes an accent as a character of its own.
        alike = {normalize("NFC", name): owner for name, owner in valid.items()}
        owner = valid.get(named) or alike.get(normalize("NFC", named))
        if owner:
            message = f"Billed to {owner.name}, of team {owner.team.name}."
            spec = replace(plan.spec, labels={**plan.spec.labels, COST_OWNER_LABEL: owner.name})
            return passed(message, plan=replace(plan, spec=spec, cost_owner=owner))
        where = "resources.labels" if submission.from_sky else "labels"
        fix = f"Under {where}, set {COST_OWNER_LABEL} to one of: {', '.join(valid)}."
        if not valid:
            fix = f"{submission.user.username} is in no team that has one; ask an admin to be added."
        if not named:
            return refused(f"The job names no cost owner. {fix}", FIELD, "cost_owner_missing")
        return refused(f"'{named}' is not a cost owner of your teams. {fix}", FIELD, "cost_owner_invalid")
