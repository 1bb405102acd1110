"""Kueue's part of the capacity page."""

from typing import Any

from django.utils import timezone

from gpuplatform.accounts.models import Team, User
from jobs.catalog.models import Cluster
from jobs.kueue.applying import apply_command, must_be_applied
from jobs.kueue.layout import NO_GPU, cohort_for, cohorts_of, layout_of
from jobs.kueue.models import KubernetesAccess
from jobs.kueue.views.usage import STALE_AFTER, use_of, waiting_in_order
from jobs.models import Job
from jobs.states import State

MAX_WAITING_SHOWN = 200


def unapplied_manifests(cluster: Cluster) -> dict[str, Any]:
    if not must_be_applied(cluster):
        return {}
    return {"apply_command": apply_command(cluster), "printed_at": layout_of(cluster).printed_at}


def last_reading(cluster: Cluster, viewer: User) -> dict[str, Any]:
    access = KubernetesAccess.objects.filter(cluster=cluster).exclude(kubeconfig="").first()
    read_at = access.read_at if access else None
    workloads = list(cluster.workloads.all()) if read_at else []
    teams = list(Team.objects.values_list("name", flat=True))
    cohorts = cohorts_of(cluster)
    with_cpu = [*cohorts, cohort_for(cluster, NO_GPU)]
    team_of = {cohort.team_queue(team): team for cohort in with_cpu for team in teams}
    waiting = waiting_in_order(workloads)
    shown = waiting[:MAX_WAITING_SHOWN]
    visible = Job.objects.visible_to(viewer).only("name", "username")
    jobs = visible.in_bulk([workload.job_id for _, workload in shown if workload.job_id])
    return {
        "access": access,
        "read_at": read_at,
        "is_stale": read_at and timezone.now() - read_at > STALE_AFTER,
        "cohorts": [use_of(cohort, teams, workloads) for cohort in cohorts],
        "waiting": [(place, one, jobs.get(one.job_id), team_of.get(one.queue)) for place, one in shown],
        "waiting_count": len(waiting),
        "held_back": Job.objects.filter(site=cluster.name, state=State.QUEUED).count(),
    }
