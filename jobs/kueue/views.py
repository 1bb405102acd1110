from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils import timezone
from django.views.decorators.http import require_GET

from gpuplatform.accounts.access import is_admin
from gpuplatform.accounts.models import Team
from gpuplatform.web import PageRequest
from jobs.catalog.models import Cluster
from jobs.kueue.layout import CPU_COHORT, cohorts_of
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
