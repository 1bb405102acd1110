"""The organisation file's `budgets`. One is identified by its team or user, and its period."""

from typing import Any

from rest_framework import serializers

from costs.budgets.changes import check_soon
from costs.budgets.limits import ONE_OWNER, Amount, Thresholds
from costs.budgets.models import Action, Budget, Period
from gpuplatform.accounts.models import Team, User
from gpuplatform.accounts.orgfile.fields import Choice
from gpuplatform.accounts.orgfile.section import Run, Section


class BudgetItem(serializers.Serializer[Any]):
    team = serializers.CharField(required=False)
    user = serializers.CharField(required=False)
    usd = Amount(required=False)
    period = Choice(Period.values, default=Period.MONTH.value)
    thresholds = Thresholds(required=False)
    action = Choice(Action.values, required=False)


class BudgetsSection(Section):
    key = "budgets"
    field = BudgetItem()
    many = True

    def apply(self, value: dict[str, Any], run: Run) -> None:
        if ("team" in value) == ("user" in value):
            run.problem(ONE_OWNER)
            return
        kind = "team" if "team" in value else "user"
        owner = run.find(Team if kind == "team" else User, value[kind], kind)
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
