from typing import Any

from django.contrib import messages
from django.db.models import Exists, F, OuterRef, QuerySet, Subquery
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from gpuplatform.accounts.access import require
from gpuplatform.accounts.middleware import PageRequest
from gpuplatform.accounts.models import Membership
from gpuplatform.core.problems import Refusal
from gpuplatform.web.forms import editing
from jobs.secrets import changes
from jobs.secrets.forms import NewSecretForm, ReplaceForm
from jobs.secrets.models import Secret, SecretUse

USES_SHOWN = 20


@require_safe
def overview(request: PageRequest) -> HttpResponse:
    last_use = SecretUse.objects.filter(secret=OuterRef("pk")).order_by("-id").values("at")[:1]
    secrets = Secret.objects.visible_to(request.user).annotate(
        used_at=Subquery(last_use), is_exposed=Exists(_former_users().filter(secret=OuterRef("pk")))
    )
    ordered = secrets.order_by(F("team__name").asc(nulls_first=True), "name")
    return render(request, "secrets/list.html", {"secrets": ordered})


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def new(request: PageRequest) -> HttpResponse:
    form = NewSecretForm(request.user, request.POST or None, initial={"name": request.GET.get("name")})
    if form.is_valid():
        try:
            secret = changes.add(**form.cleaned_data, by=request.user)
        except Refusal as refusal:
            form.add_error(refusal.problems[0].field, str(refusal))
        else:
            messages.success(request, f"Stored {secret}.")
            return redirect("secrets:list")
    return render(request, "secrets/new.html", {"form": form})


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def detail(request: PageRequest, secret_id: int) -> HttpResponse:
    secret = _visible_secret(request, secret_id)
    may_change = changes.may_change(request.user, secret)
    require(may_change or request.method != "POST", changes.WHO_MAY)
    with editing(request, secret):
        form = ReplaceForm(secret.name, request.POST or None, initial={"set_at": secret.set_at})
        if form.is_valid():
            try:
                changes.replace(secret, form.cleaned_data["value"], request.user)
            except Refusal as refusal:
                form.add_error("value", str(refusal))
            else:
                messages.success(request, f"Replaced {secret}. Running jobs keep the old value.")
                return redirect("secrets:list")
    leavers = _former_users().filter(secret=secret).values_list("user__username", flat=True)
    uses = secret.uses.select_related("job").only("secret", "at", "job__name", "job__username")
    context = {
        "secret": secret,
        "form": form if may_change else None,
        "who_may": changes.WHO_MAY,
        "uses": uses.order_by("-id")[:USES_SHOWN],
        "leavers": leavers.order_by("user__username"),
    }
    return render(request, "secrets/detail.html", context)


@require_POST
def delete(request: PageRequest, secret_id: int) -> HttpResponse:
    secret = _visible_secret(request, secret_id)
    changes.delete(secret, request.user)
    messages.success(request, f"Deleted {secret}.")
    return redirect("secrets:list")


def _visible_secret(request: PageRequest, secret_id: int) -> Secret:
    return get_object_or_404(Secret.objects.visible_to(request.user), pk=secret_id)


def _former_users() -> QuerySet[Any]:
    """Those who have used a team's present value, so could have read it, and have left the team."""
    members = Membership.objects.filter(
        team=OuterRef("secret__team"), user=OuterRef("user"), user__is_active=True
    )
    return Secret.used_by.through.objects.filter(~Exists(members), secret__user=None)
