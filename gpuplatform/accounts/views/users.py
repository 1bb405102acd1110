from typing import Any

from django.contrib import messages
from django.contrib.auth.hashers import make_password
from django.core.paginator import Paginator
from django.db import transaction
from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from gpuplatform.accounts.access import is_admin, require
from gpuplatform.accounts.audit import audit, old_and_new
from gpuplatform.accounts.changes.teams import set_member
from gpuplatform.accounts.changes.users import (
    has_open_password_link,
    password_link,
    revoke_password_link,
    set_active,
)
from gpuplatform.accounts.middleware import PageRequest
from gpuplatform.accounts.models import User
from gpuplatform.accounts.tokens import live_tokens
from gpuplatform.accounts.views.forms import JoinForm, NewUserForm, UserFilter, UserForm
from gpuplatform.accounts.views.renaming import rename_page
from gpuplatform.web.forms import ButtonForm, editing

ADMINS_ONLY = "Only admins manage users."


def user_list(request: PageRequest) -> HttpResponse:
    require(is_admin(request.user), ADMINS_ONLY)
    form = UserFilter(request.GET)
    users = User.objects.order_by("username").prefetch_related("memberships__team")
    if not form.is_valid():
        users = users.none()
    if text := form.cleaned_data.get("q"):
        users = users.filter(Q(username__icontains=text) | Q(email__icontains=text))
    if role := form.cleaned_data.get("role"):
        users = users.filter(role=role)
    if status := form.cleaned_data.get("status"):
        users = users.filter(is_active=status == "active")
    page = Paginator(users, 50).get_page(request.GET.get("page"))
    return render(request, "accounts/users.html", {"form": form, "page": page})


def new_user(request: PageRequest) -> HttpResponse:
    require(is_admin(request.user), ADMINS_ONLY)
    form = NewUserForm(request.POST or None, instance=User(password=make_password(None)), editor=request.user)
    if not form.is_valid():
        return render(request, "accounts/new_user.html", {"form": form})
    with transaction.atomic():
        user = form.save()
        audit(request.user, "user.create", user.username, role=user.role, email=user.email)
        if team := form.cleaned_data["team"]:
            set_member(team, user, False, request.user)
    messages.success(request, f"Added {user}. Unless they use single sign-on, make them a password link.")
    return redirect("accounts:user", user.pk)


def user_page(request: PageRequest, user_id: int) -> HttpResponse:
    person = _person(request, user_id)
    with editing(request, person):
        form = UserForm(request.POST or None, instance=person, editor=request.user)
        if not form.is_valid():
            return _render_user(request, user_id, form=form)
        changed = {name: form.cleaned_data[name] for name in form.changed_data}
        if changed:
            by_admin = {"role_before_group": ""} if "role" in changed else {}
            User.objects.filter(pk=user_id).update(**changed, **by_admin)
            audit(request.user, "user.change", person.username, **old_and_new(form.initial, changed))
    messages.success(request, "Saved.")
    return redirect("accounts:user", user_id)


def rename_user(request: PageRequest, user_id: int) -> HttpResponse:
    advice = "They sign in with the new name. Their password, tokens and single sign-on keep working."
    return rename_page(
        request, _person(request, user_id), advice, lambda: reverse("accounts:user", args=[user_id])
    )


@require_POST
def join_team(request: PageRequest, user_id: int) -> HttpResponse:
    person, form = _person(request, user_id), JoinForm(request.POST)
    if not form.is_valid():
        return _render_user(request, user_id, join_form=form)
    team, place = form.cleaned_data["team"], form.cleaned_data["place"]
    set_member(team, person, place == "lead", request.user)
    messages.success(request, f"{person} is now a {place} of {team}.")
    return redirect("accounts:user", user_id)


@require_POST
def change_active(request: PageRequest, user_id: int) -> HttpResponse:
    person = _person(request, user_id)
    active = request.POST.get("active")
    if person == request.user:
        messages.error(request, "Only another admin can deactivate you.")
    elif active in ("yes", "no"):
        set_active(person, active == "yes", request.user)
        outcome = "can sign in again" if person.is_active else "is signed out, and their tokens are revoked"
        messages.success(request, f"{person} {outcome}.")
    return redirect("accounts:user", user_id)


@never_cache
@require_POST
def make_password_link(request: PageRequest, user_id: int) -> HttpResponse:
    person = _person(request, user_id)
    with editing(request, person):
        if not person.is_active:
            messages.error(request, f"Reactivate {person} first.")
        elif not _link_form(person, request.POST).is_valid():
            messages.warning(request, "No link was made: one was made or revoked after you opened the page.")
        else:
            return _render_user(request, user_id, link=password_link(person, request.user))
    return redirect("accounts:user", user_id)


@require_POST
def revoke_link(request: PageRequest, user_id: int) -> HttpResponse:
    person = _person(request, user_id)
    revoke_password_link(person, request.user)
    messages.success(request, f"Revoked the password link of {person}.")
    return redirect("accounts:user", user_id)


def _link_form(person: User, data: Any = None) -> ButtonForm:
    """Without it, reloading the page that shows a link would end that link."""
    return ButtonForm(data, initial={"made_at": person.password_link_at}, prefix="link")


def _person(request: PageRequest, user_id: int) -> User:
    require(is_admin(request.user), ADMINS_ONLY)
    return get_object_or_404(User, pk=user_id)


def _render_user(request: PageRequest, user_id: int, **more: Any) -> HttpResponse:
    person = _person(request, user_id)
    context = {
        "person": person,
        "form": UserForm(instance=person, editor=request.user),
        "join_form": JoinForm(),
        "link_form": _link_form(person),
        "has_open_link": has_open_password_link(person),
        "memberships": person.memberships.select_related("team").order_by("team__name"),
        "tokens": live_tokens(person),
    }
    return render(request, "accounts/user.html", context | more)
