from dataclasses import replace
from typing import Any

from django import forms
from django.contrib import messages
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse

from gpuplatform.accounts.access import is_admin, require
from gpuplatform.accounts.audit import audit
from gpuplatform.accounts.middleware import PageRequest
from gpuplatform.accounts.models import Organisation, Team
from gpuplatform.web.forms import OptimisticLockMixin, editing
from jobs.catalog.models import MAX_GPUS, Cluster
from jobs.kueue.layout import Cohort, cohorts_of


class QuotasForm(OptimisticLockMixin, forms.Form):
    """Every team's quota of one GPU type, so that GPUs move between teams in one step."""

    def __init__(self, cohort: Cohort, data: Any) -> None:
        self.cohort = cohort
        self.teams = {f"team-{team.pk}": team for team in Team.objects.all()}
        stored = {key: cohort.quotas.get(team.name) for key, team in self.teams.items()}
        super().__init__(data, initial=stored)
        for key, team in self.teams.items():
            self.fields[key] = forms.IntegerField(
                label=team.name, required=False, min_value=0, max_value=MAX_GPUS
            )

    @property
    def quotas(self) -> dict[Team, int]:
        given = {team: self.cleaned_data.get(key) for key, team in self.teams.items()}
        return {team: gpus for team, gpus in given.items() if gpus is not None}

    def clean(self) -> None:
        wanted = replace(self.cohort, quotas={team.name: gpus for team, gpus in self.quotas.items()})
        if wanted.overbooking:
            raise forms.ValidationError(wanted.overbooking)


def quotas(request: PageRequest, cluster_id: int, accelerator: str) -> HttpResponse:
    require(is_admin(request.user), "Only admins change quotas.")
    # A file and the cluster's form lock the same row, so no two of them give away the last GPUs.
    with editing(request, Organisation.current()):
        return _edit(request, get_object_or_404(Cluster, pk=cluster_id, kueue=True), accelerator)


def _edit(request: PageRequest, cluster: Cluster, accelerator: str) -> HttpResponse:
    cohort = {each.accelerator.upper(): each for each in cohorts_of(cluster)}.get(accelerator.upper())
    if cohort is None:
        raise Http404
    back = reverse("capacity:page", query={"cluster": cluster.name})
    form = QuotasForm(cohort, request.POST if request.method == "POST" else None)
    if not form.is_valid():
        context = {"cluster": cluster, "cohort": cohort, "form": form, "back": back}
        return render(request, "kueue/quotas.html", context)
    held = cluster.quotas.filter(accelerator__iexact=accelerator)
    held.exclude(team__in=form.quotas).delete()
    for team, gpus in form.quotas.items():
        if not held.filter(team=team).update(gpus=gpus):
            cluster.quotas.create(team=team, accelerator=cohort.accelerator, gpus=gpus)
    now = {team.name: gpus for team, gpus in form.quotas.items()}
    audit(request.user, "quota.change", f"{cohort.accelerator} on {cluster}", was=cohort.quotas, now=now)
    messages.success(request, "Saved.")
    return redirect(back)
