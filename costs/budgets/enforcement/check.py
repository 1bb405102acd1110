"""One round over all budgets. A budget with nothing new costs no query of its own."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import DataError, IntegrityError, transaction
from django.db.models import Q

from costs.budgets import usage
from costs.budgets.enforcement import alerts, stopping
from costs.budgets.enforcement.policy import BudgetPolicy
from costs.budgets.models import Action, Budget, StopWarning
from costs.budgets.rules import Standing
from jobs import lifecycle

logger = logging.getLogger(__name__)


def check_all() -> None:
    standings = usage.standings(Budget.objects.with_owners())
    fired = alerts.fired(standings)
    with_warnings = set(StopWarning.objects.values_list("budget", flat=True).distinct())
    for standing in standings:
        pk = standing.budget.pk
        if alerts.any_due(standing, fired[pk]) or _stops_jobs(standing) or pk in with_warnings:
            try:
                _alert_and_warn(standing)
            except (DataError, IntegrityError):
                logger.exception("The %s could not be checked. The others are.", standing.budget)
    _release_held_jobs(standings)
    # Last, so that stopping hundreds of jobs delays no other budget's alert.
    for standing in filter(_stops_jobs, standings):
        for job in stopping.overdue(standing.budget):
            with _unchanged(standing.budget) as unchanged:
                if not unchanged:
                    break
                stopping.stop(standing, job)


def _release_held_jobs(standings: list[Standing]) -> None:
    blocked = Q(pk__in=[])
    for standing in standings:
        if standing.blocks:
            blocked |= standing.budget.covers()
    lifecycle.release(lifecycle.held_by(BudgetPolicy.name).exclude(blocked))


def _stops_jobs(standing: Standing) -> bool:
    return standing.is_used_up and standing.budget.action == Action.STOP


def _alert_and_warn(standing: Standing) -> None:
    with _unchanged(standing.budget) as unchanged:
        if not unchanged:
            return
        alerts.fire(standing)
        if _stops_jobs(standing):
            stopping.warn(standing)
        else:
            stopping.call_off(standing.budget)


@contextmanager
def _unchanged(budget: Budget) -> Iterator[bool]:
    """Lock the budget against other workers and against edits. False if it was edited since it was read."""
    as_read = {name: getattr(budget, name) for name in ("pk", "usd", "period", "action", "thresholds")}
    with transaction.atomic():
        yield Budget.objects.select_for_update(no_key=True).filter(**as_read).exists()
