from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from gpuplatform.accounts.access import is_admin, require
from gpuplatform.accounts.audit import audit, old_and_new
from gpuplatform.accounts.middleware import PageRequest
from gpuplatform.accounts.models import Organisation
from gpuplatform.core.money import plain
from gpuplatform.web.forms import OptimisticLockMixin, editing
from jobs.moving.models import PlacementRule


class PlacementForm(OptimisticLockMixin, forms.ModelForm):  # type: ignore[type-arg]
    class Meta:
        model = PlacementRule
        fields = ["move_on_minutes"]


@require_http_methods(["GET", "HEAD", "POST"])
def edit(request: PageRequest) -> HttpResponse:
    require(is_admin(request.user), "Only admins change when jobs move on.")
    # The organisation file locks the same row.
    with editing(request, Organisation.current()):
        rule = PlacementRule.current()
        before = {"move_on_minutes": plain(rule.move_on_minutes)}
        form = PlacementForm(
            request.POST if request.method == "POST" else None, instance=rule, initial=before
        )
        if not form.is_valid():
            return render(request, "moving/edit.html", {"form": form})
        after = {"move_on_minutes": plain(rule.move_on_minutes)}
        if after != before:
            form.save()
            audit(request.user, "placement.change", str(rule), **old_and_new(before, after))
    messages.success(request, "Saved. It also holds for jobs that are waiting now.")
    return redirect("catalog:providers")
