"""The organisation file's `budgets`. One is identified by its owner and its period."""

from typing import Any

from django.db.models import Model
from rest_framework import serializers

from costs.budgets.changes import check_soon
from costs.budgets.limits import ONE_OWNER, OWNERS, Amount, Thresholds
from costs.budgets.models import Action, Budget, Period
from gpuplatform.accounts.models import CostOwner, Team, User
from gpuplatform.accounts.orgfile.fields import Choice
from gpuplatform.accounts.orgfile.section import Run, Section

NAMED: dict[str, type[Model]] = {"team": Team, "user": User, "cost_owner": CostOwner}


class BudgetItem(serializers.Serializer[Any]):
    team = serializers.CharField(required=False)
    user = serializers.CharField(required=False)
    cost_owner = serializers.CharField(required=False)
    organisation = serializers.BooleanField(required=False)
    usd = Amount(required=False)
    period = Choice(Period.values, default=Period.MONTH.value)
    thresholds = Thresholds(required=False)
    action = Choice(Action.values, required=False)


class BudgetsSection(Section):
    key = "budgets"
    field = BudgetItem()
    many = True

    def apply(self, value: dict[str, Any], run: Run) -> None:
        kinds = [name for name in OWNERS if value.get(name)]
        if len(kinds) != 1:
            run.problem(ONE_OWNER)
            return
        [kind] = kinds
        owner = run.find(NAMED[kind], value[kind], kind) if kind in NAMED else True
        if owner is None:
            return
        identity = {kind: owner, "period": value["period"]}
        label = str(Budget(**identity))
        if "usd" not in value and not Budget.objects.filter(**identity).exists():
            run.problem("A new budget needs an amount. Add it.", "usd", code="required")
        elif run.once(f"The {label}", kind):
            given = {name: value[name] for name in ("usd", "thresholds", "action") if name in value}
            run.upsert(Budget, f"the {label}", identity, **given, is_sample=False)

    def finish(self, run: Run) -> None:
        if any("budget" in change for change in run.changes):
            check_soon()
