"""The jobs that a sweep looks at."""

import math
from collections import defaultdict
from collections.abc import Sequence, Set
from dataclasses import dataclass
from datetime import datetime

from jobs.catalog.models import Cluster
from jobs.catalog.placement import KUBERNETES
from jobs.catalog.sites import simulated_clusters
from jobs.models import Attempt, Job, Task
from jobs.states import LIVE, State
from reaper.models import Watch
from reaper.rules.rule import Rule
from reaper.team_rules import TeamRules


@dataclass(frozen=True)
class RunningJob:
    job: Job
    attempts: Sequence[Attempt]  # one for each task that holds GPUs
    other_tasks: Sequence[Task]  # those that are under way without GPUs
    watch: Watch
    rule: Rule
    kubernetes_sites: Set[str]

    @property
    def sites(self) -> set[str]:
        return set(map(site_of, self.attempts))

    @property
    def latest_start(self) -> datetime:
        return max(attempt.started_at for attempt in self.attempts)

    def is_on_kubernetes(self, attempt: Attempt) -> bool:
        return site_of(attempt) in self.kubernetes_sites


def running_gpu_jobs() -> list[RunningJob]:
    """Running jobs that hold GPUs. A CPU job is never one."""
    by_job = _gpu_attempts()
    watches = Watch.objects.defer("evidence").in_bulk()
    new = [Watch(job_id=pk) for pk in by_job if pk not in watches]
    watches |= {watch.pk: watch for watch in Watch.objects.bulk_create(new, ignore_conflicts=True)}
    rules = TeamRules.saved()
    clusters = Cluster.objects.filter(infra__startswith=KUBERNETES).values_list("name", flat=True)
    kubernetes = {KUBERNETES, *clusters} - simulated_clusters()
    under_way = defaultdict(list)
    for task in Task.objects.filter(job__state=State.RUNNING, state__in=LIVE).exclude(state=State.QUEUED):
        under_way[task.job_id].append(task)

    running = []
    for pk, by_task in by_job.items():
        attempts = list(by_task.values())
        others = [task for task in under_way[pk] if task.pk not in by_task]
        rule = rule_of(attempts, rules)
        running.append(RunningJob(attempts[0].job, attempts, others, watches[pk], rule, kubernetes))
    return running


def _gpu_attempts() -> dict[int, dict[int | None, Attempt]]:
    """By job and task."""
    attempts = Attempt.objects.filter(
        ended_at=None, gpus__gt=0, job__state=State.RUNNING, job__stop_requested_at=None
    )
    unread = ("job__spec_text", "job__decisions", "job__warnings")
    found: dict[int, dict[int | None, Attempt]] = defaultdict(dict)
    for attempt in attempts.select_related("job", "task").defer(*unread):
        found[attempt.job_id][attempt.task_id] = attempt
    return found


def rule_of(attempts: Sequence[Attempt], rules: TeamRules) -> Rule:
    return rules.most_lenient(attempt.task_or_job.team_id for attempt in attempts)


def site_of(attempt: Attempt) -> str:
    return attempt.cluster or attempt.provider


def gpus_held(attempt: Attempt) -> int:
    """How many must report. A part of a GPU reports as a whole one."""
    nodes = max(1, attempt.nodes)
    return math.ceil(attempt.gpus / nodes) * nodes
