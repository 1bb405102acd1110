from typing import Any

from django.contrib import messages
from django.db import transaction
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from gpuplatform.accounts.access import is_admin, manages_team, require
from gpuplatform.accounts.audit import audit
from gpuplatform.accounts.changes import teams
from gpuplatform.accounts.middleware import PageRequest
from gpuplatform.accounts.models import CostOwner, Team, User
from gpuplatform.accounts.views.forms import CostOwnerForm, MemberForm, TeamForm, WorkspaceForm
from gpuplatform.accounts.views.renaming import rename_page
from gpuplatform.core.problems import Refusal
from gpuplatform.web.forms import editing


def team_list(request: PageRequest) -> HttpResponse:
    form = TeamForm(request.POST or None)
    if request.method == "POST":
        require(is_admin(request.user), "Only admins add teams.")
    if form.is_valid():
        with transaction.atomic():
            team, created = Team.objects.get_or_create(name=form.cleaned_data["name"])
            if created:
                audit(request.user, "team.create", team.name)
        return redirect("accounts:team", team.name)
    rows = Team.objects.visible_to(request.user).prefetch_related("memberships__user", "cost_owners")
    context = {"teams": rows, "form": form if is_admin(request.user) else None}
    return render(request, "accounts/teams.html", context)


def team_page(request: PageRequest, name: str) -> HttpResponse:
    team = _visible_team(request, name)
    if request.method != "POST":
        return _render_team(request, team)
    # The platform's account reaches every workspace, so a lead could pick another team's.
    require(is_admin(request.user), "Only admins choose a team's workspace.")
    with editing(request, team):
        form = WorkspaceForm(request.POST, initial={"workspace": team.workspace})
        if not form.is_valid():
            return _render_team(request, team, workspace_form=form)
        teams.set_workspace(team, form.cleaned_data["workspace"], request.user)
    messages.success(request, f"New jobs of {team} run in the workspace {team.workspace or 'default'}.")
    return redirect("accounts:team", team.name)


@require_POST
def add_member(request: PageRequest, name: str) -> HttpResponse:
    team, form = _managed_team(request, name), MemberForm(request.POST)
    if not form.is_valid():
        return _render_team(request, team, member_form=form)
    return _change_membership(request, team, form.cleaned_data["username"], form.cleaned_data["place"])


@require_POST
def change_member(request: PageRequest, name: str, user_id: int) -> HttpResponse:
    team = _managed_team(request, name)
    user = get_object_or_404(team.memberships, user_id=user_id).user
    return _change_membership(request, team, user, request.POST.get("place"))


@require_POST
def add_cost_owner(request: PageRequest, name: str) -> HttpResponse:
    team, form = _managed_team(request, name), CostOwnerForm(request.POST)
    if not form.is_valid():
        return _render_team(request, team, owner_form=form)
    with transaction.atomic():
        owner, created = CostOwner.objects.get_or_create(**form.cleaned_data, defaults={"team": team})
        if created:
            audit(request.user, "cost_owner.create", owner.name, team=team.name)
            messages.success(request, f"Jobs of {team} can now be billed to {owner}.")
    return redirect("accounts:team", team.name)


@require_POST
def change_cost_owner(request: PageRequest, name: str, owner_id: int) -> HttpResponse:
    owner = get_object_or_404(_managed_team(request, name).cost_owners, pk=owner_id)
    active = request.POST.get("active")
    if active in ("yes", "no"):
        teams.set_cost_owner_active(owner, active == "yes", request.user)
        outcome = "takes new jobs again" if owner.is_active else "takes no new jobs. Its costs stay"
        messages.success(request, f"{owner} {outcome}.")
    return redirect("accounts:team", name)


def rename_cost_owner(request: PageRequest, name: str, owner_id: int) -> HttpResponse:
    owner = get_object_or_404(_managed_team(request, name).cost_owners, pk=owner_id)
    advice = "Specs must then have the new name in `showback_cost_owner_ref`."
    return rename_page(request, owner, advice, lambda: reverse("accounts:team", args=[name]))


def rename_team(request: PageRequest, name: str) -> HttpResponse:
    team = _visible_team(request, name)
    require(is_admin(request.user), "Only admins rename teams.")
    advice = (
        "Its people, costs, budgets and sign-on groups follow. Its cost owners and closed statements keep "
        "their names, and so do its Kueue queues."
    )
    return rename_page(request, team, advice, lambda: reverse("accounts:team", args=[team.name]))


@require_POST
def delete_team(request: PageRequest, name: str) -> HttpResponse:
    team = _visible_team(request, name)
    require(is_admin(request.user), "Only admins delete teams.")
    try:
        teams.delete_unused(team, request.user)
    except Refusal as refusal:
        messages.error(request, str(refusal))
        return redirect("accounts:team", name)
    messages.success(request, f"Deleted the team {name}.")
    return redirect("accounts:teams")


def _change_membership(request: PageRequest, team: Team, user: User, place: str | None) -> HttpResponse:
    if user == request.user and not is_admin(user):
        messages.error(request, "Only another lead or an admin can change your own place in the team.")
    elif place in ("lead", "member"):
        teams.set_member(team, user, place == "lead", request.user)
        messages.success(request, f"{user} is now a {place} of {team}.")
    elif place == "none":
        teams.remove_member(team, user, request.user)
        messages.success(request, f"Removed {user} from {team}. Their costs stay with the team.")
    return redirect("accounts:team", team.name)


def _visible_team(request: PageRequest, name: str) -> Team:
    if "\0" in name:
        raise Http404
    return get_object_or_404(Team.objects.visible_to(request.user), name=name)


def _managed_team(request: PageRequest, name: str) -> Team:
    team = _visible_team(request, name)
    require(manages_team(request.user, team.pk), "Only the team's leads and admins change a team.")
    return team


def _render_team(request: PageRequest, team: Team, **forms: Any) -> HttpResponse:
    context = {
        "team": team,
        "memberships": team.memberships.select_related("user").order_by("-is_lead", "user__username"),
        "owners": team.cost_owners.order_by("-is_active", "name"),
        "outsiders": User.objects.filter(is_active=True).exclude(memberships__team=team).order_by("username"),
        "manages": manages_team(request.user, team.pk),
        "is_admin": is_admin(request.user),
        "member_form": MemberForm(),
        "owner_form": CostOwnerForm(),
        "workspace_form": WorkspaceForm(initial={"workspace": team.workspace}),
    }
    return render(request, "accounts/team.html", context | forms)
