"""Which queued jobs may go to SkyPilot now.

A managed job that waits in a cluster's own queue holds one of SkyPilot's launch slots, and behind full slots
even an emergency gets no Pod. So the backlog waits here, and slots stay free for the top classes. Elsewhere
a job gives its slot back between tries, so it holds back only jobs that want the same GPUs at the same site.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from django.conf import settings
from django.db import connection
from django.db.models import Q
from django.utils import timezone

from jobs.backends import SKYPILOT
from jobs.catalog.models import Cluster
from jobs.catalog.placement import SLURM
from jobs.models import Job, JobQuerySet, Kind
from jobs.spec.model import Priority
from jobs.states import State

WAITING_ITS_TURN = (
    "Waiting its turn: earlier jobs are still waiting for machines, and urgent ones keep a way in."
)

_RANK = {priority.value: rank for rank, priority in enumerate(Priority)}
# The share of all slots that may be taken before a job of this class has to wait.
_SHARE = {Priority.INTERACTIVE.value: 7 / 8, Priority.AUTOMATED.value: 6 / 8, Priority.LOWEST.value: 5 / 8}

# What jobs wait for: a site and its accelerator. All clusters' queues are one, as they share the slots.
Capacity = tuple[str, str]
QUEUES: Capacity = ("", "queues")

# Jobs that agree in all these columns form a line, in which none can go before an older one.
HEAD_OF_LINE = 8
# This skips through the index `queued_job_by_line` from each line to the next, and reads only their heads.
_HEADS_OF_LINES = """
    WITH RECURSIVE line (team, priority, backend, kind, site, accelerator) AS (
        SELECT -1::bigint, ''::varchar, ''::varchar, ''::varchar, ''::varchar, ''::varchar
        UNION ALL
        SELECT following.* FROM line, LATERAL (
            SELECT coalesce(team_id, 0), priority::varchar, backend::varchar, kind::varchar, site::varchar,
                accelerator::varchar
            FROM jobs_job
            WHERE state = 'queued' AND (coalesce(team_id, 0), priority, backend, kind, site, accelerator)
                > (line.team, line.priority, line.backend, line.kind, line.site, line.accelerator)
            ORDER BY 1, 2, 3, 4, 5, 6 LIMIT 1
        ) following
    )
    SELECT head.id, head.team_id, line.priority, line.backend, line.kind, line.site, line.accelerator
    FROM line, LATERAL (
        SELECT id, team_id FROM jobs_job
        WHERE state = 'queued' AND (leased_until IS NULL OR leased_until <= %(now)s)
            AND (coalesce(team_id, 0), priority, backend, kind, site, accelerator)
                = (line.team, line.priority, line.backend, line.kind, line.site, line.accelerator)
        ORDER BY id LIMIT %(per_line)s
    ) head
    WHERE line.backend <> ''
"""


@dataclass(frozen=True)
class QueuedJob:
    job_id: int
    team_id: int | None
    priority: str
    needs_slot: bool = True
    capacity: Capacity = QUEUES


@dataclass
class LaunchPlan:
    ready: list[int] = field(default_factory=list)
    waiting: list[int] = field(default_factory=list)


def plan_launches(
    queued: Iterable[QueuedJob], taken_before: Mapping[Capacity, Counter[int | None]], slots: int
) -> LaunchPlan:
    """By class, then teams in turn, then by age. One team's backlog takes at most half of the slots."""
    taken_for = defaultdict(Counter, {capacity: teams.copy() for capacity, teams in taken_before.items()})
    place_in_line: Counter[int | None] = sum(taken_before.values(), Counter())
    line = []
    for job in sorted(queued, key=lambda job: (_RANK[job.priority], job.job_id)):
        place_in_line[job.team_id] += 1
        line.append((_RANK[job.priority], place_in_line[job.team_id], job.job_id, job))

    plan = LaunchPlan()
    for *_, job in sorted(line):
        taken = taken_for[job.capacity]
        if job.needs_slot and job.priority != Priority.EMERGENCY:
            team_is_full = job.priority != Priority.INTERACTIVE and taken[job.team_id] >= max(1, slots // 2)
            if team_is_full or taken.total() >= _share(job.priority, slots):
                plan.waiting.append(job.job_id)
                continue
        taken[job.team_id] += job.needs_slot
        plan.ready.append(job.job_id)
    return plan


def due() -> JobQuerySet:
    return Job.objects.filter(Q(leased_until=None) | Q(leased_until__lte=timezone.now()), state=State.QUEUED)


def needs_slot(backend: str, kind: str) -> bool:
    return backend == SKYPILOT and kind == Kind.MANAGED


def current_plan() -> LaunchPlan:
    """For the head of the backlog alone, so that its cost does not grow with what waits behind."""
    with connection.cursor() as cursor:
        cursor.execute(_HEADS_OF_LINES, {"now": timezone.now(), "per_line": HEAD_OF_LINE})
        heads = cursor.fetchall()
    if not heads:
        return LaunchPlan()
    queues = _sites_with_a_queue()
    queued = [
        QueuedJob(job_id, team_id, priority, needs_slot(backend, kind), _capacity(site, accelerator, queues))
        for job_id, team_id, priority, backend, kind, site, accelerator in heads
    ]
    return plan_launches(queued, _slots_taken(queues), settings.SKYPILOT_LAUNCH_SLOTS)


def waiting_behind(holders: JobQuerySet) -> JobQuerySet:
    """The queued jobs that want the kind of slot which one of these jobs holds."""
    queues = _sites_with_a_queue()
    held = holders.filter(kind=Kind.MANAGED).values_list("site", "accelerator")
    blocked = {_capacity(site, accelerator, queues) for site, accelerator in held}
    alike = Q(site__in=[*queues, ""] if QUEUES in blocked else [])
    for site, accelerator in blocked - {QUEUES}:
        alike |= Q(site=site, accelerator__iexact=accelerator)
    return due().filter(alike, backend=SKYPILOT, kind=Kind.MANAGED)


def has_slot_for(priority: Priority) -> bool:
    """For a job that cannot wait here. The two top classes are never turned away."""
    if priority in (Priority.EMERGENCY, Priority.INTERACTIVE):
        return True
    taken = _slots_taken(_sites_with_a_queue())[QUEUES]
    return taken.total() < _share(priority, settings.SKYPILOT_LAUNCH_SLOTS)


def _share(priority: str, slots: int) -> int:
    return max(1, int(slots * _SHARE[priority]))


def _sites_with_a_queue() -> set[str]:
    clusters = Cluster.objects.only("name", "infra", "kueue")
    return {cluster.name for cluster in clusters if cluster.kueue or cluster.cloud == SLURM}


def _capacity(site: str, accelerator: str, queues: Collection[str]) -> Capacity:
    """A job from `sky` has no known site until it gets machines, and may well be in a queue."""
    return QUEUES if not site or site in queues else (site, accelerator.upper())


def _slots_taken(queues: Collection[str]) -> dict[Capacity, Counter[int | None]]:
    waiting = Job.objects.filter(
        backend=SKYPILOT, kind=Kind.MANAGED, state__in=[State.LAUNCHING, State.PROVISIONING, State.RECOVERING]
    )
    taken: dict[Capacity, Counter[int | None]] = defaultdict(Counter)
    for site, accelerator, team_id in waiting.values_list("site", "accelerator", "team_id"):
        taken[_capacity(site, accelerator, queues)][team_id] += 1
    return taken
