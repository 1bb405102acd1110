"""One round over all budgets. A budget with nothing new costs no query of its own."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal

from django.db import DataError, IntegrityError, transaction

from costs.budgets import reserves, usage
from costs.budgets.enforcement import alerts, restarts, stopping
from costs.budgets.enforcement.policy import BudgetPolicy
from costs.budgets.models import Action, Budget, OwnerKey, StopWarning, owner_keys
from costs.budgets.rules import BudgetStatus
from jobs import lifecycle

logger = logging.getLogger(__name__)


def check_all() -> None:
    statuses = usage.statuses(Budget.objects.with_owners(), with_queued=False)
    fired = alerts.fired(statuses)
    with_warnings = set(StopWarning.objects.values_list("budget", flat=True).distinct())
    for status in statuses:
        pk = status.budget.pk
        if alerts.any_due(status, fired[pk]) or _stops_jobs(status) or pk in with_warnings:
            try:
                _alert_and_warn(status)
            except (DataError, IntegrityError):
                logger.exception("The %s could not be checked. The others are.", status.budget)
    _release_held_jobs(statuses)
    restarts.check_restarts()
    # Last, so that stopping hundreds of jobs delays no other budget's alert.
    for status in filter(_stops_jobs, statuses):
        for job in stopping.overdue(status.budget):
            with _unchanged(status.budget) as unchanged:
                if not unchanged:
                    break
                stopping.stop(status, job)


def _release_held_jobs(statuses: list[BudgetStatus]) -> None:
    """Oldest first, and only as many as fit, so that the others do not pass the policies every round."""
    by_owner = defaultdict(list)
    for status in statuses:
        by_owner[status.budget.owner_key].append(status)
    held = lifecycle.held_by(BudgetPolicy.name)
    granted: dict[OwnerKey, Decimal] = defaultdict(Decimal)
    released = []
    columns = ["user", "team", "cost_owner", "gpus", "quoted_usd_per_hour", "max_duration", "max_cost"]
    for job in held.only(*columns).order_by("pk"):
        price = reserves.price_of(job.quoted_usd_per_hour, job.gpus)
        usd = reserves.cost_ahead(price, job.max_duration, job.max_cost)
        keys = owner_keys(job.user_id, job.team_id, job.cost_owner_id)
        if not any(status.refuses(granted[key] + usd) for key in keys for status in by_owner[key]):
            released.append(job.pk)
            granted |= {key: granted[key] + usd for key in keys}
    lifecycle.release(held.filter(pk__in=released))


def _stops_jobs(status: BudgetStatus) -> bool:
    return status.is_used_up and status.budget.action == Action.STOP


def _alert_and_warn(status: BudgetStatus) -> None:
    with _unchanged(status.budget) as unchanged:
        if not unchanged:
            return
        alerts.fire(status)
        if _stops_jobs(status):
            stopping.warn(status)
        else:
            stopping.cancel_warnings(status.budget)


@contextmanager
def _unchanged(budget: Budget) -> Iterator[bool]:
    """Lock the budget against other workers and against edits. False if it was edited since it was read."""
    as_read = {name: getattr(budget, name) for name in ("pk", "usd", "period", "action", "thresholds")}
    with transaction.atomic():
        yield Budget.objects.select_for_update(no_key=True).filter(**as_read).exists()
