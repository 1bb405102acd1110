from typing import Any

from django.http import Http404, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_GET

from gpuplatform.accounts.access import is_admin
from gpuplatform.accounts.middleware import PageRequest
from gpuplatform.accounts.models import User
from jobs.capacity import line, pools
from jobs.catalog.models import Cluster
from jobs.kueue.views import queues
from jobs.models import Job


@require_GET
def capacity(request: PageRequest) -> HttpResponse:
    """Everyone sees what is free and how it is shared. A job is named only to those who may see it."""
    clusters, committed = pools.clusters(), pools.committed_clusters()
    cluster = _chosen(clusters, request.GET.get("cluster", ""))
    context: dict[str, Any] = {
        "clusters": [(each, pools.pools_of(each), each.name in committed) for each in clusters],
        "cluster": cluster,
        "is_admin": is_admin(request.user),
    }
    if cluster and cluster.kueue:
        context |= queues.last_reading(cluster, request.user)
        if not request.htmx:
            context |= queues.unapplied_manifests(cluster)
    if cluster and not context.get("read_at"):
        context |= _who_waits(cluster, request.user)
    return render(request, "capacity/page.html#live" if request.htmx else "capacity/page.html", context)


def _chosen(clusters: list[Cluster], name: str) -> Cluster | None:
    if not name:
        return min(clusters, key=lambda cluster: not cluster.kueue, default=None)
    for cluster in clusters:
        if cluster.name == name:
            return cluster
    raise Http404


def _who_waits(cluster: Cluster, viewer: User) -> dict[str, Any]:
    waiting = line.in_order(line.waiting_jobs().filter(site=cluster.name))
    shown = list(waiting.select_related("team").defer("spec_text")[: queues.MAX_WAITING_SHOWN])
    visible = Job.objects.visible_to(viewer).only("pk").in_bulk([job.pk for job in shown])
    places: dict[str, int] = {}
    rows = []
    for job in shown:
        places[job.accelerator.upper()] = places.get(job.accelerator.upper(), 0) + 1
        rows.append((places[job.accelerator.upper()], job, job.pk in visible))
    return {"line": rows, "waiting_count": waiting.count()}
