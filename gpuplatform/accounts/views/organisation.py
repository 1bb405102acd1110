import json
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.crypto import salted_hmac
from django.views.decorators.cache import never_cache

from gpuplatform.accounts.access import is_admin, require
from gpuplatform.accounts.audit import audit
from gpuplatform.accounts.changes.tier import change_tier, describe_change
from gpuplatform.accounts.middleware import PageRequest
from gpuplatform.accounts.models import Organisation
from gpuplatform.accounts.names import time_zones
from gpuplatform.accounts.orgfile.apply import apply_file
from gpuplatform.accounts.views.forms import FileForm, OrganisationForm
from gpuplatform.core.problems import Refusal
from gpuplatform.formats import textfiles
from gpuplatform.web.forms import editing

ADMINS_ONLY = "Only admins change the organisation."


def settings_page(request: PageRequest) -> HttpResponse:
    require(is_admin(request.user), ADMINS_ONLY)
    was = Organisation.current()
    with editing(request, was):
        form = OrganisationForm(request.POST or None, initial={"tier": was.tier, "timezone": was.timezone})
        if form.is_valid():
            tier, zone = form.cleaned_data["tier"], form.cleaned_data["timezone"]
            if zone != was.timezone:
                Organisation.objects.update(timezone=zone)
                audit(request.user, "timezone.change", zone, was=was.timezone)
            saved = change_tier(tier, request.user)
            messages.success(request, "Saved." if tier == was.tier else describe_change(was.tier, saved))
            return redirect("accounts:organisation")
    lowers_at = was.retention_lowers_at
    context = {
        "form": form,
        "zones": time_zones(),
        "lowers_at": lowers_at if lowers_at and lowers_at > timezone.now() else None,
    }
    return render(request, "accounts/organisation.html", context)


@never_cache
def file_page(request: PageRequest) -> HttpResponse:
    require(is_admin(request.user), ADMINS_ONLY)
    form = FileForm(request.POST, request.FILES) if request.method == "POST" else FileForm()
    context: dict[str, Any] = {}
    if form.is_valid():
        text = textfiles.normalise(form.cleaned_data["upload"] or form.cleaned_data["text"])
        form = FileForm(initial={"text": text})
        try:
            context = _preview_or_apply(request, text)
        except Refusal as refusal:
            lines = dict(enumerate(text.split("\n"), start=1))
            context["problems"] = [(found, lines.get(found.line or 0, "")) for found in refusal.problems]
    return render(request, "accounts/organisation_file.html", {"form": form, **context})


def _preview_or_apply(request: PageRequest, text: str) -> dict[str, Any]:
    """Apply goes ahead only if the file, and what it would change, are those of the dry run on the page."""
    with editing(request, Organisation.current()):
        preview = apply_file(text, request.user, dry_run=True)
        digest = preview_digest(text, preview.changes)
        wants_apply = request.POST.get("action") == "apply"
        if wants_apply and request.POST.get("previewed") == digest:
            return {"run": apply_file(text, request.user, source="from the browser")}
    return {"run": preview, "previewed": digest, "differs_from_preview": wants_apply}


def preview_digest(text: str, changes: list[str]) -> str:
    return salted_hmac("organisation file", json.dumps([text.strip(), changes])).hexdigest()
