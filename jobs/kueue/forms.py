from dataclasses import replace
from typing import Any

from django import forms

from gpuplatform.accounts.models import Team
from jobs.kueue.layout import Cohort
from jobs.kueue.models import MAX_GPUS


class QuotasForm(forms.Form):
    """Every team's quota of one GPU type, so that GPUs move between teams in one step."""

    def __init__(self, cohort: Cohort, data: Any) -> None:
        super().__init__(data)
        self.cohort = cohort
        self.teams = {f"team-{team.pk}": team for team in Team.objects.all()}
        for key, team in self.teams.items():
            self.fields[key] = forms.IntegerField(
                label=team.name,
                initial=cohort.quotas.get(team.name),
                required=False,
                min_value=0,
                max_value=MAX_GPUS,
            )

    @property
    def quotas(self) -> dict[Team, int]:
        return {self.teams[key]: gpus for key, gpus in self.cleaned_data.items() if gpus is not None}

    def clean(self) -> None:
        wanted = replace(self.cohort, quotas={team.name: gpus for team, gpus in self.quotas.items()})
        if wanted.overbooking:
            raise forms.ValidationError(wanted.overbooking)
