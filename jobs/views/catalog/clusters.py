from django.contrib import messages
from django.core.exceptions import ValidationError
from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from gpuplatform.accounts.access import is_admin, require
from gpuplatform.accounts.audit import audit
from gpuplatform.accounts.middleware import PageRequest
from gpuplatform.core import hooks
from jobs.catalog.models import Cluster, Provider, Replica
from jobs.catalog.placement import LOCAL
from jobs.kueue.applying import must_be_applied
from jobs.models import Job
from jobs.views.catalog.cluster_form import ClusterForm
from jobs.views.catalog.providers import ADMINS_ONLY, editing_sites, saved


def cluster(request: PageRequest, cluster_id: int | None = None) -> HttpResponse:
    require(is_admin(request.user), ADMINS_ONLY)
    with editing_sites(request):
        new = Cluster(name=LOCAL if request.GET.get("name") == LOCAL else "")
        row = new if cluster_id is None else get_object_or_404(Cluster, pk=cluster_id)
        form = ClusterForm(request.POST if request.method == "POST" else None, instance=row)
        if form.is_valid():
            try:
                return _save(request, form)
            except ValidationError as error:
                form.add_error(None, error)
        panels = hooks.panel_routes(panel for app in hooks.installed() for panel in app.cluster_panels)
        return render(request, "catalog/cluster.html", {"form": form, "cluster": row, "panels": panels})


def _save(request: PageRequest, form: ClusterForm) -> HttpResponse:
    notices = form.save_whole(request.user)
    if form.instance.kueue and must_be_applied(form.instance):
        notices.append("The cluster's manifests must be applied. The Capacity page has the command.")
    response = saved(request, form.instance.name)
    if notices:
        messages.warning(request, " ".join(notices))
    return response


@require_POST
@transaction.atomic
def delete_cluster(request: PageRequest, cluster_id: int) -> HttpResponse:
    require(is_admin(request.user), ADMINS_ONLY)
    row = get_object_or_404(Cluster, pk=cluster_id)
    uses = {
        "is a provider": Provider.objects.filter(name=row.name),
        "holds a replica": Replica.objects.filter(site=row.name),
        "has live jobs": Job.objects.live().filter(site=row.name),
    }
    if reasons := [reason for reason, rows in uses.items() if rows.exists()]:
        messages.error(request, f"{row} {' and '.join(reasons)}, so it stays.")
    else:
        audit(request.user, "cluster.delete", row.name)
        row.delete()
        messages.success(request, f"Deleted {row}. Its past costs stay.")
    return redirect("catalog:providers")
