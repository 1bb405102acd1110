"""Whether its budgets cover a job: when it is submitted, launched, or given a higher limit."""

from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

from costs.accrual import ZERO
from costs.budgets import reserves, usage
from costs.budgets.enforcement import messages
from costs.budgets.models import Action, Budget
from costs.budgets.rules import BudgetStatus
from gpuplatform.accounts.audit import audit
from gpuplatform.core.money import dollars
from gpuplatform.core.problems import Problem, Refusal
from jobs import lifecycle
from jobs.admission.models import UnseenLaunch
from jobs.models import Job
from jobs.policy.base import Plan, Stage, Submission
from jobs.spec.model import Priority
from jobs.states import State


class Need(NamedTuple):
    usd: Decimal
    has_limit: bool
    jobs: int = 1


def need_of(plan: Plan, submission: Submission) -> Need:
    if submission.has_machines or not plan.options:
        return Need(ZERO, False)
    offer, limits = plan.options[0].offer, (plan.spec.max_duration, plan.spec.max_cost)
    price = reserves.price_of(offer.usd_per_hour, offer.placement.gpus)
    return Need(reserves.cost_ahead(price, *limits), any(limits))


def statuses_for(plan: Plan, submission: Submission) -> list[BudgetStatus]:
    """Queued jobs do not count against one that is about to launch, or a lowered budget would hold all."""
    team_id, owner_id = (plan.cost_owner.team_id, plan.cost_owner.pk) if plan.cost_owner else (None, None)
    budgets = list(Budget.objects.covering(submission.user.pk, team_id, owner_id).with_owners())
    if submission.stage is Stage.ADMISSION and any(budget.is_enforced for budget in budgets):
        lifecycle.lock_starts()  # It is held until the job is saved, so the next submitter sees its reserve.
    statuses = usage.statuses(budgets, with_queued=submission.stage is not Stage.DISPATCH)
    return [status.without(lambda each: _is_own_launch(each.launch, submission)) for status in statuses]


def _is_own_launch(launch: UnseenLaunch | None, submission: Submission) -> bool:
    """An earlier try on the same cluster, or an earlier task of the same job."""
    if launch is None or not submission.from_sky or launch.user_id != submission.user.pk:
        return False
    if launch.is_cluster:
        return launch.name == submission.remote_name
    return bool(launch.request) and launch.request == submission.request


def check_spending(spender: Job | UnseenLaunch) -> None:
    """Raises a Refusal unless its budgets cover its reserve, as just saved, beside the others."""
    covering = Budget.objects.covering(spender.user_id, spender.team_id, spender.cost_owner_id)
    budgets = list(covering.exclude(action=Action.ALERT).with_owners())
    if not budgets:
        return
    lifecycle.lock_starts()
    job = spender if isinstance(spender, Job) else None

    def is_own(reserve: reserves.Reserve) -> bool:
        return reserve.job_id == job.pk if job else reserve.launch == spender

    for status in usage.statuses(budgets, with_queued=not (job and job.state == State.LAUNCHING)):
        usd = sum((reserve.usd for reserve in status.reserves if is_own(reserve)), ZERO)
        others = status.without(is_own)
        if not others.refuses(usd):
            continue
        if job is None or job.priority != Priority.EMERGENCY:
            raise Refusal(problem([others], Need(usd, bool(spender.max_duration or spender.max_cost))), 409)
        audit(None, "budget.emergency_spared", str(job), budget=str(status.budget), used_usd=status.used_usd)


def check_together(plans: Sequence[Plan], submission: Submission) -> None:
    """Raises a Refusal unless its budgets cover the reserves of all of a sweep's jobs."""
    needs = [need_of(plan, submission) for plan in plans]
    need = Need(sum((each.usd for each in needs), ZERO), needs[0].has_limit, len(needs))
    short = [status for status in statuses_for(plans[0], submission) if status.refuses(need.usd)]
    if short and plans[0].priority is not Priority.EMERGENCY:
        raise Refusal(problem(short, need))
    if short and submission.stage is Stage.ADMISSION:
        budgets = [str(status.budget) for status in short]
        audit(submission.user, "budget.emergency_passed", plans[0].spec.name, budgets=budgets, jobs=need.jobs)


def shortfall(status: BudgetStatus, need: Need) -> str:
    if status.is_used_up:
        return messages.used_up(status)
    what = "up to its limit" if need.has_limit else "for its first hour"
    needs = f"This job needs {dollars(need.usd)} {what}"
    if need.jobs > 1:
        what = "up to their limits" if need.has_limit else "for their first hour"
        needs = f"These {need.jobs} jobs need {dollars(need.usd)} {what}"
    if status.budget.organisation:
        return f"{needs}, which is more than the {status.budget} has available."
    left = f"{needs}, and the {status.budget} has {dollars(status.left_usd)} left"
    if status.reserved_usd:
        return f"{left}, of which other jobs have reserved {dollars(status.left_usd - status.available_usd)}."
    return f"{left}."


def problem(short: Sequence[BudgetStatus], need: Need) -> Problem:
    sentences = [f"{shortfall(status, need)} {messages.how_to_continue(status)}" for status in short]
    if any(status.is_used_up for status in short):
        return Problem("budget_used_up", " ".join(sentences))
    if all(status.available_usd for status in short):
        sentences.append("A job with a lower max_cost or max_duration may fit.")
    if any(status.reserved_usd for status in short):
        sentences.append("A job that ends early frees its reserve.")
    return Problem("budget_insufficient", " ".join(sentences))
