from contextlib import AbstractContextManager
from typing import Any

from django import forms
from django.contrib import messages
from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST, require_safe

from gpuplatform.accounts.access import is_admin, require
from gpuplatform.accounts.audit import audit, old_and_new
from gpuplatform.accounts.middleware import PageRequest
from gpuplatform.accounts.models import Team
from gpuplatform.web.forms import OptimisticLockMixin, editing
from jobs.catalog.placement import LOCAL
from jobs.catalog.sites import provider_names
from jobs.volumes.models import Volume

ADMINS_ONLY = "Only admins give volumes to teams."


class VolumeForm(OptimisticLockMixin, forms.ModelForm):  # type: ignore[type-arg]
    site = forms.ChoiceField(label="Where it is", help_text="Jobs that mount it run there.")
    teams = forms.ModelMultipleChoiceField(
        Team.objects.order_by("name"),
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="Other teams' jobs are refused, also those started with sky.",
    )

    class Meta:
        model = Volume
        fields = ["name", "site", "teams"]
        help_texts = {"name": "As sky volumes ls shows it."}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        sites = dict.fromkeys([*provider_names(), self.instance.site])
        choices = [(site, site) for site in sites if site not in (LOCAL, "")]
        self.fields["site"].choices = [("", "Choose one"), *choices]  # type: ignore[attr-defined]


@require_safe
def volumes(request: PageRequest) -> HttpResponse:
    context = {
        "volumes": Volume.objects.visible_to(request.user).prefetch_related("teams"),
        "providers": provider_names(),
        "is_admin": is_admin(request.user),
    }
    return render(request, "volumes/list.html", context)


def edit(request: PageRequest, volume_id: int | None = None) -> HttpResponse:
    require(is_admin(request.user), ADMINS_ONLY)
    volume = Volume() if volume_id is None else get_object_or_404(Volume, pk=volume_id)
    lock: AbstractContextManager[None] = editing(request, volume) if volume.pk else transaction.atomic()
    with lock:
        before = _audited(volume) if volume.pk else {}
        form = VolumeForm(request.POST if request.method == "POST" else None, instance=volume)
        if form.is_valid():
            form.save()
            action = "volume.change" if before else "volume.create"
            audit(request.user, action, volume.name, **old_and_new(before, _audited(volume)))
            return redirect("volumes:list")
    return render(request, "volumes/edit.html", {"form": form, "name": before.get("name")})


def _audited(volume: Volume) -> dict[str, Any]:
    return {"name": volume.name, "site": volume.site, "teams": volume.team_names()}


@require_POST
@transaction.atomic
def remove(request: PageRequest, volume_id: int) -> HttpResponse:
    require(is_admin(request.user), ADMINS_ONLY)
    volume = get_object_or_404(Volume, pk=volume_id)
    audit(request.user, "volume.remove", volume.name, teams=volume.team_names())
    volume.delete()
    messages.success(request, f"Removed {volume}. Its files are still there.")
    return redirect("volumes:list")
