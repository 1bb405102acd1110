"""Setting and deleting budgets, from the page and the API alike."""

from typing import Any

from django.db import IntegrityError, transaction

from costs.budgets.access import WHO_MAY
from costs.budgets.enforcement import stopping
from costs.budgets.models import Budget
from gpuplatform.accounts.access import require
from gpuplatform.accounts.audit import audit
from gpuplatform.accounts.models import User
from gpuplatform.core.problems import Problem, Refusal
from gpuplatform.core.tasks import enqueue_on_commit

SETTINGS = ("usd", "period", "thresholds", "action")


def check_soon() -> None:
    enqueue_on_commit("costs.budgets.tasks.check_budgets")


def _settings(budget: Budget) -> dict[str, Any]:
    return {name: getattr(budget, name) for name in SETTINGS}


def _locked(budget: Budget, by: User) -> Budget:
    require(budget.may_be_set_by(by), WHO_MAY)
    current = Budget.objects.select_for_update().filter(pk=budget.pk).first()
    if current is None:
        raise Refusal(Problem("not_found", "This budget has just been deleted."), status=404)
    return current


def _save(budget: Budget, by: User, action: str, **detail: Any) -> Budget:
    budget.set_by, budget.is_sample = by, False
    try:
        with transaction.atomic():
            budget.save()
    except IntegrityError:
        message = f"There is a {budget} already. Change that one."
        raise Refusal(Problem("duplicate", message, "period"), 409) from None
    audit(by, action, str(budget), **_settings(budget), **detail)
    check_soon()
    return budget


@transaction.atomic
def create(by: User, **values: Any) -> Budget:
    budget = Budget(**values)
    require(budget.may_be_set_by(by), WHO_MAY)
    return _save(budget, by, "budget.create")


@transaction.atomic
def change(budget: Budget, by: User, **values: Any) -> Budget:
    budget = _locked(budget, by)
    was = _settings(budget)
    for name, value in values.items():
        if name not in SETTINGS and value != getattr(budget, name):
            raise Refusal(Problem("invalid", "A budget keeps its owner. Make another one.", name))
        setattr(budget, name, value)
    replaced = {f"{name}_was": value for name, value in was.items() if value != getattr(budget, name)}
    return _save(budget, by, "budget.change", **replaced)


@transaction.atomic
def delete(budget: Budget, by: User) -> None:
    budget = _locked(budget, by)
    stopping.cancel_warnings(budget)
    audit(by, "budget.delete", str(budget), **_settings(budget))
    budget.delete()
    check_soon()
