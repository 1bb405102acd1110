from django.conf import settings

from costs.budgets import usage
from costs.budgets.enforcement import messages
from costs.budgets.models import Action, Budget
from costs.budgets.rules import BudgetStatus
from gpuplatform.accounts.audit import audit
from gpuplatform.core.money import dollars
from jobs.policy.base import Outcome, Plan, Policy, Stage, Submission, passed, refused
from jobs.spec.model import Priority


class BudgetPolicy(Policy):
    """Says what is left of the submitter's and the team's budgets, and refuses a job once one blocks."""

    name = "budget"

    def apply(self, plan: Plan, submission: Submission) -> Outcome | None:
        owner = plan.cost_owner
        budgets = Budget.objects.covering(submission.user.pk, owner and owner.team_id, owner and owner.pk)
        statuses = usage.statuses(budgets.with_owners())
        if not statuses:
            return None
        blocking = [status for status in statuses if status.blocks]
        if not blocking:
            left = " ".join(map(_what_is_left, sorted(statuses, key=lambda status: status.left_usd)))
            return passed(left, *_warnings(plan, statuses))

        reasons = " ".join(f"{messages.used_up(each)} {messages.how_to_continue(each)}" for each in blocking)
        if plan.priority is not Priority.EMERGENCY:
            return refused(reasons, code="budget_used_up", temporary=True)
        if submission.stage is not Stage.PREVIEW:
            audit(
                submission.user,
                "budget.emergency_passed",
                plan.spec.name or "(no name)",
                budgets=[str(status.budget) for status in blocking],
                stage=submission.stage,
            )
        used_up = " ".join(map(messages.used_up, blocking))
        return passed(f"{used_up} As an emergency, this job passes, which is recorded in the audit log.")


def _what_is_left(status: BudgetStatus) -> str:
    if status.is_used_up:
        return messages.used_up(status)
    if status.budget.organisation:
        return f"The {status.budget} is not used up."
    return f"{dollars(status.left_usd)} of {dollars(status.budget.usd)} is left in the {status.budget}."


def _warnings(plan: Plan, statuses: list[BudgetStatus]) -> list[str]:
    found = [
        f"{messages.used_up(each)} It only alerts, so the job may run."
        for each in statuses
        if each.is_used_up
    ]
    if not plan.options:
        return found
    offer = plan.options[0].offer
    rate = offer.usd_per_hour
    if rate is None:
        per_gpu = offer.placement.gpus * settings.BUDGET_UNPRICED_USD_PER_GPU_HOUR
        rate = per_gpu or settings.BUDGET_UNPRICED_USD_PER_CPU_JOB_HOUR
        found.append(f"The price of this job is not known, so budgets count it at {dollars(rate)} an hour.")
    if plan.priority is not Priority.EMERGENCY:
        for each in statuses:
            if each.budget.action == Action.STOP and each.left_usd < rate * 24:
                hours = each.left_usd / rate
                lasts = f"{hours:.1f} hours" if hours >= 2 else f"{hours * 60:.0f} minutes"
                found.append(f"This job alone uses up the {each.budget} in {lasts}, and is then stopped.")
    return found
