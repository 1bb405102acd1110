from copy import copy
from decimal import Decimal
from functools import cached_property
from typing import Any

from django import forms
from rest_framework import serializers

from costs.budgets import usage
from costs.budgets.access import settable_cost_owners, settable_teams, settable_users
from costs.budgets.limits import Amount, read_thresholds
from costs.budgets.models import Action, Budget, Period
from costs.budgets.rules import BudgetStatus
from gpuplatform.accounts.access import is_admin
from gpuplatform.accounts.models import CostOwner, Team, User
from gpuplatform.core.money import plain
from gpuplatform.web.forms import OptimisticLockMixin


class BudgetForm(OptimisticLockMixin, forms.Form):
    owner = forms.ChoiceField(label="For", help_text="A user's budget counts their jobs in every team.")
    usd = forms.CharField(label="Amount in dollars", widget=forms.TextInput({"inputmode": "decimal"}))
    period = forms.ChoiceField(choices=Period.choices, help_text="Calendar periods. A week begins on Monday.")
    thresholds = forms.CharField(
        label="Alert at", required=False, help_text="Percentages of the amount, such as 50, 80, 100."
    )
    action = forms.ChoiceField(
        label="Once it is used",
        choices=Action.choices,
        help_text="Blocking also refuses a job whose limit, or first hour, no longer fits. "
        "Running jobs are warned before they are stopped. Emergency jobs always pass.",
    )

    def __init__(self, by: User, budget: Budget, data: Any, owner: str = "") -> None:
        shown = {
            "owner": owner,
            "usd": plain(budget.usd) if budget.pk else "",
            "period": budget.period,
            "thresholds": ", ".join(map(str, budget.thresholds)),
            "action": budget.action,
        }
        super().__init__(data, initial=shown)
        self.budget = budget
        self.owners: dict[str, Team | User | CostOwner | bool] = {}
        field = self.fields["owner"]
        assert isinstance(field, forms.ChoiceField)
        if budget.pk:
            del self.fields["owner"]
            return
        teams = {f"team:{team}": team for team in settable_teams(by)}
        users = {f"user:{user}": user for user in settable_users(by).filter(is_active=True)}
        cost_owners = {f"cost_owner:{each}": each for each in settable_cost_owners(by).filter(is_active=True)}
        self.owners = {**teams, **cost_owners, **users, "organisation": True}
        groups: list[tuple[str, list[tuple[str, Any]]]] = [
            ("Teams", list(teams.items())),
            ("Cost owners", list(cost_owners.items())),
            ("Users", list(users.items())),
            ("All jobs", [("organisation", "The organisation")] if is_admin(by) else []),
        ]
        field.choices = [(label, options) for label, options in groups if options]

    def clean_usd(self) -> Decimal:
        try:
            return Decimal(Amount().run_validation(self.cleaned_data["usd"]))
        except serializers.ValidationError as error:
            raise forms.ValidationError([str(message) for message in error.detail]) from None

    def clean_thresholds(self) -> list[int]:
        text = self.cleaned_data["thresholds"]
        return read_thresholds(text.replace(",", " ").replace(";", " ").replace("%", " ").split())

    def values(self) -> dict[str, Any]:
        values = dict(self.cleaned_data)
        if owner := values.pop("owner", None):
            values[owner.partition(":")[0]] = self.owners[owner]
        return values

    @cached_property
    def would_stop_jobs(self) -> BudgetStatus | None:
        """Where the budget would stand, if saving it stops jobs at once and the user has not said to.

        A missing zero would otherwise end a team's work two minutes later.
        """
        if not self.is_valid() or self.cleaned_data["action"] != Action.STOP:
            return None
        draft = copy(self.budget)
        draft.pk = draft.pk or 0  # statuses are keyed by budget, and one without an id has no hash
        for name, value in self.values().items():
            setattr(draft, name, value)
        [status] = usage.statuses([draft])
        return status if status.is_used_up and "stop_jobs" not in self.data else None
