"""Quota, use and waiting, from the last reading of a cluster."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from jobs.kueue.layout import Cohort
from jobs.kueue.models import Standing, Workload

STALE_AFTER = timedelta(minutes=2)


@dataclass(frozen=True)
class QueueUse:
    queue: str
    team: str  # empty for the emergency queue
    quota: int
    used: int
    waiting: int  # GPUs

    @property
    def borrowed(self) -> int:
        """Kueue calls all of a team's use borrowed, since the emergency queue owns every GPU."""
        return max(0, self.used - self.quota) if self.team else 0


@dataclass(frozen=True)
class CohortUse:
    cohort: Cohort
    queues: list[QueueUse]

    @property
    def used(self) -> int:
        return sum(queue.used for queue in self.queues)

    @property
    def in_emergency(self) -> bool:
        return any(queue.used for queue in self.queues if not queue.team)


def use_of(cohort: Cohort, teams: Sequence[str], workloads: Sequence[Workload]) -> CohortUse:
    """A team with no quota and no Workload is left out."""

    def use(queue: str, team: str) -> QueueUse:
        own = [workload for workload in workloads if workload.queue == queue]
        used = sum(workload.gpus for workload in own if workload.standing == Standing.ADMITTED)
        waiting = sum(workload.gpus for workload in own) - used
        return QueueUse(queue, team, cohort.quotas.get(team, 0), used, waiting)

    shares = (use(cohort.team_queue(team), team) for team in teams)
    shown = [share for share in shares if share.quota or share.used or share.waiting]
    return CohortUse(cohort, [*shown, use(cohort.emergency_queue, "")])


def waiting_in_order(workloads: Sequence[Workload]) -> list[tuple[int, Workload]]:
    """Those not admitted, each with its place in its own queue: by priority, then by age, as Kueue has it."""
    places: dict[str, int] = {}
    waiting = []
    for workload in sorted(workloads, key=lambda workload: (-workload.priority, workload.created_at)):
        if workload.standing != Standing.ADMITTED:
            places[workload.queue] = places.get(workload.queue, 0) + 1
            waiting.append((places[workload.queue], workload))
    return waiting
