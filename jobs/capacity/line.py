"""The jobs that hold a cluster's GPUs of one type, and those that wait for them."""

from collections.abc import Sequence
from datetime import timedelta

from django.db.models import Case, Exists, OuterRef, Q, QuerySet, Value, When
from django.utils import timezone

from jobs.catalog.models import Cluster
from jobs.kueue.layout import cohort_for
from jobs.kueue.models import Standing, Workload
from jobs.kueue.views.usage import STALE_AFTER
from jobs.models import Attempt, Job, JobQuerySet
from jobs.spec.model import Priority
from jobs.states import LIVE, State

LAUNCHED = (State.LAUNCHING, State.PROVISIONING, State.RECOVERING)
# A Pod has its GPUs while it pulls its image, and only then does its job get an attempt.
LONGEST_ARRIVAL = timedelta(minutes=10)
_RANK = {priority.value: rank for rank, priority in enumerate(Priority)}


def open_attempts() -> QuerySet[Attempt]:
    return Attempt.objects.filter(job__state__in=LIVE, ended_at=None, gpus__gt=0)


def waiting_jobs() -> JobQuerySet:
    """One that waits for approval, a cap or a budget does not wait for GPUs yet."""
    holds_machines = Exists(Attempt.objects.filter(job=OuterRef("pk"), ended_at=None))
    is_waiting = Q(state=State.QUEUED, held_by="") | Q(~holds_machines, state__in=LAUNCHED)
    return Job.objects.filter(is_waiting, gpus__gt=0)


def in_order(jobs: JobQuerySet) -> JobQuerySet:
    """Those that the cluster has been asked for, and then our backlog. Each by priority, and then by age."""
    rank = Case(*(When(priority=name, then=Value(rank)) for name, rank in _RANK.items()))
    return jobs.order_by(Case(When(state=State.QUEUED, then=1), default=0), rank, "pk")


def line_for(cluster: str, accelerator: str) -> JobQuerySet:
    return in_order(waiting_jobs().filter(site=cluster, accelerator__iexact=accelerator))


def ahead_of(line: JobQuerySet, priority: str, job: Job | None = None) -> JobQuerySet:
    """Without `job`, of a new one."""
    higher = [name for name, rank in _RANK.items() if rank < _RANK[priority]]
    is_older = Q(pk__lt=job.pk) if job else Q()
    goes_first = Q(priority__in=higher) | (Q(priority=priority) & is_older)
    if job and job.state in LAUNCHED:
        return line.filter(goes_first, state__in=LAUNCHED)
    return line.filter(goes_first | Q(state__in=LAUNCHED))


def arriving(line: JobQuerySet, unexplained: int) -> Sequence[Job]:
    """The jobs just launched that would explain so many newly held GPUs. They must not count twice."""
    found: list[Job] = []
    if unexplained > 0:
        recent = line.filter(state__in=LAUNCHED, leased_until__gt=timezone.now() - LONGEST_ARRIVAL)
        for job in recent.exclude(workloads__standing=Standing.WAITING).only("gpus"):
            if job.gpus <= unexplained - sum(each.gpus for each in found):
                found.append(job)
    return found


def other_workloads(cluster: Cluster, accelerator: str) -> list[Workload]:
    """What waits in Kueue and is in no line of ours, such as a plain Pod."""
    if not cluster.kueue:
        return []
    fresh = cluster.workloads.filter(cluster__kubernetes__read_at__gte=timezone.now() - STALE_AFTER)
    ours = waiting_jobs().filter(site=cluster.name)
    others = list(fresh.filter(standing=Standing.WAITING, gpus__gt=0).exclude(job__in=ours))
    if not others:
        return []
    cohort = cohort_for(cluster, accelerator)
    suffix = "" if cohort.is_first else cohort.name
    return [workload for workload in others if workload.queue.partition("--")[2] == suffix]
