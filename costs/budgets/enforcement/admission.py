"""Whether its budgets cover a job: when it is submitted, launched, or given a higher limit."""

from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

from costs.accrual import ZERO
from costs.budgets import reserves, usage
from costs.budgets.enforcement import messages
from costs.budgets.models import BudgetQuerySet
from costs.budgets.rules import BudgetStatus
from gpuplatform.core.locks import lock_for_transaction
from gpuplatform.core.money import dollars
from gpuplatform.core.problems import Problem
from jobs.policy.base import Plan, Stage


class Need(NamedTuple):
    usd: Decimal
    has_limit: bool


def need_of(plan: Plan) -> Need:
    if not plan.options:  # It is refused for that.
        return Need(ZERO, False)
    offer, limits = plan.options[0].offer, (plan.spec.max_duration, plan.spec.max_cost)
    price = reserves.price_of(offer.usd_per_hour, offer.placement.gpus)
    return Need(reserves.cost_ahead(price, *limits), any(limits))


def statuses_at(stage: Stage, budgets: BudgetQuerySet) -> list[BudgetStatus]:
    """Queued jobs do not count against one that is about to launch, or a lowered budget would hold all."""
    found = list(budgets.with_owners())
    if stage is not Stage.PREVIEW and any(budget.is_enforced for budget in found):
        lock_for_transaction("jobs.dispatch")
    return usage.statuses(found, with_queued=stage is not Stage.DISPATCH)


def shortfall(status: BudgetStatus, need: Need) -> str:
    if status.is_used_up:
        return messages.used_up(status)
    what = "up to its limit" if need.has_limit else "for its first hour"
    needs = f"This job needs {dollars(need.usd)} {what}"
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
