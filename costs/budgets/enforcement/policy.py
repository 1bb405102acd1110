from datetime import timedelta
from decimal import Decimal

from costs.budgets import reserves
from costs.budgets.enforcement import admission, messages
from costs.budgets.models import Action
from costs.budgets.rules import BudgetStatus
from costs.periods import midnight
from gpuplatform.accounts.audit import audit
from gpuplatform.core.money import dollars
from jobs import lifecycle
from jobs.policy.base import Outcome, Plan, Policy, Stage, Submission, passed, refused
from jobs.spec.model import Priority

WARN_WITHIN_HOURS = 7 * 24


class BudgetPolicy(Policy):
    """Says what is left of a job's budgets, and refuses it unless those that block can cover it."""

    name = "budget"

    def apply(self, plan: Plan, submission: Submission) -> Outcome | None:
        statuses = admission.statuses_for(plan, submission)
        if not statuses:
            return None
        need = admission.need_of(plan, submission)
        short = [status for status in statuses if status.refuses(need.usd)]
        if not short:
            left = " ".join(map(_what_is_left, sorted(statuses, key=lambda status: status.available_usd)))
            return passed(left, *_warnings(plan, statuses))

        if plan.priority is not Priority.EMERGENCY:
            if submission.stage is Stage.DISPATCH and plan.options:
                lifecycle.requote(submission.remote_name, plan.options[0].offer.usd_per_hour)
            problem = admission.problem(short, need)
            return refused(problem.message, code=problem.code, temporary=True)
        if submission.stage is not Stage.PREVIEW:
            audit(
                submission.user,
                "budget.emergency_passed",
                plan.spec.name or "(no name)",
                budgets=[str(status.budget) for status in short],
                stage=submission.stage,
            )
        reasons = " ".join(admission.shortfall(status, need) for status in short)
        return passed(f"{reasons} As an emergency, this job passes, which is recorded in the audit log.")


def _what_is_left(status: BudgetStatus) -> str:
    if status.is_used_up:
        return messages.used_up(status)
    if status.budget.organisation:
        return f"The {status.budget} is not used up."
    left = f"{dollars(status.left_usd)} of {dollars(status.budget.usd)} is left in the {status.budget}"
    if status.reserved_usd:
        return f"{left}, and other jobs have reserved {dollars(status.reserved_usd)}."
    return f"{left}."


def _warnings(plan: Plan, statuses: list[BudgetStatus]) -> list[str]:
    found = [
        f"{messages.used_up(each)} It only alerts, so the job may run."
        for each in statuses
        if each.is_used_up
    ]
    if not plan.options:
        return found
    offer, spec = plan.options[0].offer, plan.spec
    price = reserves.price_of(offer.usd_per_hour, offer.placement.gpus)
    rate = price.usd_per_hour
    if not price.is_known:
        found.append(f"The price of this job is not known, so budgets count it at {dollars(rate)} an hour.")
    most = reserves.cost_ahead(price, spec.max_duration or timedelta(hours=WARN_WITHIN_HOURS), spec.max_cost)
    for each in sorted(statuses, key=lambda status: status.available_usd):
        if 0 < each.available_usd <= most and rate and each.available_usd / rate < _hours_to_renewal(each):
            stops = each.budget.action == Action.STOP and plan.priority is not Priority.EMERGENCY
            uses = f"uses the rest of the budget in {_roughly(each.available_usd / rate)}"
            if each.budget.organisation:  # With the job's price, the time would give its figure away.
                uses = "may use the rest of the budget"
            found.append(f"This {uses} (the {each.budget}){', and is then stopped' if stops else ''}.")
    return found


def _hours_to_renewal(status: BudgetStatus) -> float:
    return (midnight(status.renews_on, status.pace.zone) - status.pace.now) / timedelta(hours=1)


def _roughly(hours: Decimal) -> str:
    if hours >= 72:
        return f"{hours / 24:.0f} days"
    if hours >= 2:
        return f"{hours:.0f} hours"
    return f"{hours * 60:.0f} minutes" if hours * 60 >= 2 else "a minute or so"
