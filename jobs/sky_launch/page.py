"""The admins' page for the mode, and for who is not ready."""

from django import forms
from django.conf import settings
from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import F, Q
from django.http import HttpResponse
from django.shortcuts import redirect, render

from gpuplatform.accounts.access import is_admin, require
from gpuplatform.accounts.changes.sky_launch_mode import change_mode
from gpuplatform.accounts.middleware import PageRequest
from gpuplatform.accounts.models import Organisation, SkyLaunchMode
from gpuplatform.web.forms import OptimisticLockMixin, editing
from jobs.sky_launch.models import Readiness, ServerSetup
from jobs.sky_launch.readiness import describe

PAGE_SIZE = 50
NOT_READY = Q(refused_at__isnull=False, refused_at=F("launched_at"))


class ModeForm(OptimisticLockMixin, forms.Form):
    mode = forms.ChoiceField(
        choices=[
            (SkyLaunchMode.ENFORCE, "Enforce: refuse what the policies refuse"),
            (SkyLaunchMode.WARN, "Warn: let it through, and tell its engineer"),
        ],
        help_text="In warn mode neither a used-up budget nor an outage of this platform blocks a launch. "
        "Jobs from the browser and the API are always enforced.",
    )


def rollout(request: PageRequest) -> HttpResponse:
    require(is_admin(request.user), "Only admins see who is ready for the policies.")
    organisation = Organisation.current()
    with editing(request, organisation):
        form = ModeForm(request.POST or None, initial={"mode": organisation.sky_launch_mode})
        if form.is_valid():
            change_mode(form.cleaned_data["mode"], request.user)
            messages.success(request, f"The mode is {form.cleaned_data['mode']}.")
            return redirect("sky-launch")
    users = Readiness.objects.alias(not_ready=NOT_READY).order_by("-not_ready", "-launched_at")
    page = Paginator(users, PAGE_SIZE).get_page(request.GET.get("page"))
    # A server that has never heard of a mode enforces.
    known_mode = ServerSetup.current().known_mode or SkyLaunchMode.ENFORCE
    context = {
        "form": form,
        "mode": organisation.sky_launch_mode,
        "is_unconfirmed": settings.SKYPILOT_API_SERVER_ENDPOINT
        and known_mode != organisation.sky_launch_mode,
        "page": page,
        "rows": [(user, describe(user.causes)) for user in page],
        "not_ready": Readiness.objects.filter(NOT_READY).count(),
    }
    return render(request, "sky_launch/rollout.html", context)
