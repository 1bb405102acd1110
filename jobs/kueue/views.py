from django.contrib import messages
from django.db import transaction
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_GET

from gpuplatform.accounts.access import is_admin, require
from gpuplatform.accounts.audit import audit
from gpuplatform.accounts.middleware import PageRequest
from gpuplatform.accounts.models import Team
from jobs.catalog.models import Cluster
from jobs.kueue.forms import QuotasForm
from jobs.kueue.layout import CPU_COHORT, cohort_for, cohorts_of
from jobs.kueue.models import KubernetesAccess
from jobs.kueue.queues import STALE_AFTER, use_of, waiting_line
from jobs.models import Job
from jobs.states import State

MAX_WAITING_SHOWN = 200


@require_GET
def queues(request: PageRequest) -> HttpResponse:
    """Everyone sees how GPUs are shared. A job is named only to those who may see it."""
    clusters = Cluster.objects.filter(kueue=True)
    name = request.GET.get("cluster", "").replace("\0", "")
    cluster = get_object_or_404(clusters, name=name) if name else clusters.first()
    context: dict[str, object] = {
        "clusters": clusters,
        "cluster": cluster,
        "is_admin": is_admin(request.user),
    }
    if cluster:
        access = KubernetesAccess.objects.filter(cluster=cluster).exclude(kubeconfig="").first()
        read_at = access.read_at if access else None
        workloads = list(cluster.workloads.all()) if read_at else []
        teams = list(Team.objects.values_list("name", flat=True))
        cohorts = cohorts_of(cluster)
        team_of = {cohort.team_queue(team): team for cohort in (*cohorts, CPU_COHORT) for team in teams}
        line = waiting_line(workloads)
        shown = line[:MAX_WAITING_SHOWN]
        visible = Job.objects.visible_to(request.user).only("name", "username")
        jobs = visible.in_bulk([workload.job_id for _, workload in shown if workload.job_id])
        context |= {
            "access": access,
            "read_at": read_at,
            "is_stale": read_at and timezone.now() - read_at > STALE_AFTER,
            "cohorts": [use_of(cohort, teams, workloads) for cohort in cohorts],
            "waiting": [(place, w, jobs.get(w.job_id), team_of.get(w.queue)) for place, w in shown],
            "waiting_count": len(line),
            "held_back": Job.objects.filter(site=cluster.name, state=State.QUEUED).count(),
        }
    return render(request, "kueue/queues.html#live" if request.htmx else "kueue/queues.html", context)


@transaction.atomic
def quotas(request: PageRequest, cluster_id: int, accelerator: str) -> HttpResponse:
    require(is_admin(request.user), "Only admins change quotas.")
    # Locked, so that two admins cannot both give away the last GPUs.
    cluster = get_object_or_404(Cluster.objects.select_for_update(), pk=cluster_id, kueue=True)
    if (cohort := cohort_for(cluster, accelerator)) is None:
        raise Http404
    back = reverse("kueue:queues", query={"cluster": cluster.name})
    form = QuotasForm(cohort, request.POST if request.method == "POST" else None)
    if not form.is_valid():
        context = {"cluster": cluster, "cohort": cohort, "form": form, "back": back}
        return render(request, "kueue/quotas.html", context)
    held = cluster.quotas.filter(accelerator__iexact=accelerator)
    held.exclude(team__in=form.quotas).delete()
    for team, gpus in form.quotas.items():
        # Rows stay, since their order names the queues of a type that the cluster does not list.
        if not held.filter(team=team).update(gpus=gpus):
            cluster.quotas.create(team=team, accelerator=cohort.accelerator, gpus=gpus)
    now = {team.name: gpus for team, gpus in form.quotas.items()}
    audit(request.user, "quota.change", f"{cohort.accelerator} on {cluster}", was=cohort.quotas, now=now)
    messages.success(
        request, f"Saved. For Kueue to follow, apply what “gpuplatform kueue_manifests {cluster}” prints."
    )
    return redirect(back)
