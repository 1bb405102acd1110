"""Which queued jobs may go to SkyPilot now.

Each managed job that waits for machines holds one of SkyPilot's launch slots, and behind full slots
even an emergency gets no Pod. So the backlog waits here, and slots stay free for the top classes.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from django.conf import settings
from django.db import connection
from django.db.models import Q
from django.utils import timezone

from jobs.backends import SKYPILOT
from jobs.models import Job, JobQuerySet, Kind
from jobs.spec.model import Priority
from jobs.states import State

WAITING_ITS_TURN = (
    "Waiting its turn: earlier jobs are still waiting for machines, and urgent ones keep a way in."
)

_RANK = {priority.value: rank for rank, priority in enumerate(Priority)}
# The share of all slots that may be taken before a job of this class has to wait.
_SHARE = {Priority.INTERACTIVE.value: 7 / 8, Priority.AUTOMATED.value: 6 / 8, Priority.LOWEST.value: 5 / 8}

# Jobs of one team, class, backend and kind form a line, in which none can go before an older one.
HEAD_OF_LINE = 8
# This skips through the index `queued_job_by_line` from each line to the next, and reads only their heads.
_HEADS_OF_LINES = """
    WITH RECURSIVE line (team, priority, backend, kind) AS (
        SELECT -1::bigint, ''::varchar, ''::varchar, ''::varchar
        UNION ALL
        SELECT following.* FROM line, LATERAL (
            SELECT coalesce(team_id, 0), priority::varchar, backend::varchar, kind::varchar FROM jobs_job
            WHERE state = 'queued' AND (coalesce(team_id, 0), priority, backend, kind)
                > (line.team, line.priority, line.backend, line.kind)
            ORDER BY 1, 2, 3, 4 LIMIT 1
        ) following
    )
    SELECT head.id, head.team_id, line.priority, line.backend, line.kind FROM line, LATERAL (
        SELECT id, team_id FROM jobs_job
        WHERE state = 'queued' AND (leased_until IS NULL OR leased_until <= %(now)s)
            AND (coalesce(team_id, 0), priority, backend, kind)
                = (line.team, line.priority, line.backend, line.kind)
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


@dataclass
class LaunchPlan:
    ready: list[int] = field(default_factory=list)
    waiting: list[int] = field(default_factory=list)


def plan_launches(queued: Iterable[QueuedJob], taken_by_team: Counter[int | None], slots: int) -> LaunchPlan:
    """By class, then teams in turn, then by age. One team's backlog takes at most half of the slots."""
    taken = taken_by_team.copy()
    place_in_line = taken_by_team.copy()
    line = []
    for job in sorted(queued, key=lambda job: (_RANK[job.priority], job.job_id)):
        place_in_line[job.team_id] += 1
        line.append((_RANK[job.priority], place_in_line[job.team_id], job.job_id, job))

    plan = LaunchPlan()
    for *_, job in sorted(line):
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
        queued = [
            QueuedJob(job_id, team_id, priority, needs_slot(backend, kind))
            for job_id, team_id, priority, backend, kind in cursor.fetchall()
        ]
    if not queued:
        return LaunchPlan()
    return plan_launches(queued, _slots_taken(), settings.SKYPILOT_LAUNCH_SLOTS)


def has_slot_for(priority: Priority) -> bool:
    """For a job that cannot wait here. The two top classes are never turned away."""
    if priority in (Priority.EMERGENCY, Priority.INTERACTIVE):
        return True
    return _slots_taken().total() < _share(priority, settings.SKYPILOT_LAUNCH_SLOTS)


def _share(priority: str, slots: int) -> int:
    return max(1, int(slots * _SHARE[priority]))


def _slots_taken() -> Counter[int | None]:
    holding = Job.objects.filter(
        backend=SKYPILOT, kind=Kind.MANAGED, state__in=[State.LAUNCHING, State.PROVISIONING, State.RECOVERING]
    )
    return Counter(holding.values_list("team_id", flat=True))
