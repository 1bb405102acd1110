"""The limits of the organisation, its teams and its users. Admins set them, and all see their own."""

from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import F, Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_safe

from gpuplatform.accounts.access import is_admin, require, sees_all_costs
from gpuplatform.accounts.audit import audit, old_and_new
from gpuplatform.accounts.middleware import PageRequest
from gpuplatform.accounts.models import Organisation, Team, User
from gpuplatform.web.forms import OptimisticLockMixin, editing
from jobs.limits.models import Limits
from jobs.limits.raising import written
from jobs.limits.serializers import LimitsSerializer


def _field(label: str, help_text: str = "") -> forms.CharField:
    return forms.CharField(label=label, help_text=help_text, required=False, max_length=60)


class LimitsForm(OptimisticLockMixin, forms.Form):
    max_duration = _field("Longest time of a job", "On machines, such as 90m, 10h or 7d.")
    default_duration = _field("Default time", "For a job that names none. Empty: the longest.")
    max_cost = _field("Highest cost of a job, in dollars")
    default_cost = _field("Default cost, in dollars", "For a job that names none. Empty: the highest.")
    approval_over_usd_per_hour = _field(
        "Approval above, in dollars an hour", "A dearer job waits for a lead."
    )
    max_gpus = _field("GPUs held at once", "On every provider together. A job over the cap waits.")
    max_usd_per_hour = _field("Dollars an hour held at once")

    def __init__(self, limits: Limits, data: Any) -> None:
        super().__init__(data, initial=written({key: getattr(limits, key) for key in self.base_fields}))

    def clean(self) -> None:
        given = {key: self.cleaned_data[key] for key in self.base_fields if self.cleaned_data.get(key)}
        checked = LimitsSerializer(data=given)
        if checked.is_valid():
            self.values = checked.validated_data
        for key, errors in checked.errors.items():
            self.add_error(key, " ".join(errors))


@require_safe
def overview(request: PageRequest) -> HttpResponse:
    teams = list(Team.objects.visible_to(request.user))
    users = Q(user__isnull=False) if sees_all_costs(request.user) else Q(user=request.user)
    stored = Limits.objects.filter(Q(team__in=teams) | Q(team=None, user=None) | users)
    stored = stored.select_related("team", "user").order_by(F("user__username").asc(nulls_first=True))
    of_teams = {limits.team_id: limits for limits in stored if not limits.user_id}
    rows = [
        of_teams.get(None, Limits()),
        *(of_teams.get(team.pk, Limits(team=team)) for team in teams),
        *(limits for limits in stored if limits.user_id and limits.is_set),
    ]
    return render(request, "limits/overview.html", {"rows": rows, "is_admin": is_admin(request.user)})


@require_http_methods(["GET", "HEAD", "POST"])
def edit(request: PageRequest, team_id: int | None = None, user_id: int | None = None) -> HttpResponse:
    require(is_admin(request.user), "Only admins change limits.")
    # The organisation file locks the same row.
    with editing(request, Organisation.current()):
        holder: dict[str, Any] = {
            "team": None if team_id is None else get_object_or_404(Team, pk=team_id),
            "user": None if user_id is None else get_object_or_404(User, pk=user_id),
        }
        limits = Limits.objects.filter(**holder).first() or Limits(**holder)
        form = LimitsForm(limits, request.POST if request.method == "POST" else None)
        if not form.is_valid():
            return render(request, "limits/edit.html", {"limits": limits, "form": form})
        changes = {key: value for key, value in form.values.items() if value != getattr(limits, key)}
        if changes:
            Limits.objects.update_or_create(**holder, defaults=changes)
            audit(request.user, "limits.change", limits.holder, **old_and_new(form.initial, written(changes)))
    messages.success(request, "Saved.")
    return redirect("limits:overview")
