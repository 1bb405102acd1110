from contextlib import AbstractContextManager

from django.contrib import messages
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render

from gpuplatform.accounts.access import is_admin, require
from gpuplatform.accounts.audit import audit
from gpuplatform.accounts.middleware import PageRequest
from gpuplatform.accounts.models import Organisation
from gpuplatform.web.forms import editing
from jobs.backends import local_runner_allowed
from jobs.catalog.models import Cloud, Cluster
from jobs.catalog.orgfile import unchecked_types_note
from jobs.catalog.placement import CLOUDS, LOCAL, PRICED_CLOUDS
from jobs.catalog.sites import load_sites, provider_names, set_providers
from jobs.views.catalog.forms import CloudForm, ProvidersForm

ADMINS_ONLY = "Only admins change providers, clusters and rates."


def editing_sites(request: PageRequest) -> AbstractContextManager[None]:
    """An organisation file locks the same row, so that forms and files take turns."""
    return editing(request, Organisation.current())


def providers(request: PageRequest) -> HttpResponse:
    require(is_admin(request.user), ADMINS_ONLY)
    with editing_sites(request):
        stored = provider_names()
        clusters = {cluster.name: cluster for cluster in Cluster.objects.all()}
        clouds = {cloud.name: cloud for cloud in Cloud.objects.all()}
        names = list(dict.fromkeys([*stored, *clusters, *PRICED_CLOUDS, *clouds, LOCAL]))
        form = ProvidersForm(names, stored, request.POST if request.method == "POST" else None)
        if form.is_valid():
            _choose(request, form.cleaned_data["provider"], stored)
            return redirect("catalog:providers")
    ticked = form["provider"].value()
    rows = [
        {"site": site, "chosen": name in ticked, "settings": clusters.get(name) or clouds.get(name)}
        for name, site in load_sites(names).items()
    ]
    context = {
        "form": form,
        "rows": rows,
        "has_local": local_runner_allowed(),
        "unlisted": [name for name in CLOUDS if name not in names],
    }
    return render(request, "catalog/providers.html", context)


def _choose(request: PageRequest, names: list[str], stored: list[str]) -> None:
    if set_providers(names):
        audit(request.user, "providers.set", ", ".join(names), was=stored)
        messages.success(request, f"Jobs now run on {', '.join(names)}.")


def cloud(request: PageRequest, name: str) -> HttpResponse:
    require(is_admin(request.user), ADMINS_ONLY)
    if name not in CLOUDS:
        raise Http404
    with editing_sites(request):
        row = Cloud.objects.filter(name=name).first() or Cloud(name=name)
        form = CloudForm(request.POST if request.method == "POST" else None, instance=row)
        if not form.is_valid():
            return render(request, "catalog/cloud.html", {"form": form, "cloud": row})
        form.save()
        form.audit(request.user)
    if row.usd_per_hour and not row.listed_regions():
        messages.warning(request, unchecked_types_note(row))
    return saved(request, name)


def saved(request: PageRequest, name: str) -> HttpResponse:
    advice = "Past costs keep their rates." if name in provider_names() else "Tick it to let jobs run there."
    messages.success(request, f"Saved {name}. {advice}")
    return redirect("catalog:providers")
