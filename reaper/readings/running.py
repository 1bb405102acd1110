"""The jobs that a sweep looks at."""

import math
from dataclasses import dataclass

from jobs.catalog.models import Cluster
from jobs.catalog.placement import KUBERNETES
from jobs.catalog.sites import simulated_clusters
from jobs.models import Attempt, Job
from jobs.states import State
from reaper.models import Watch
from reaper.rules.rule import Rule
from reaper.team_rules import TeamRules


@dataclass(frozen=True)
class RunningJob:
    job: Job
    attempt: Attempt
    watch: Watch
    rule: Rule
    on_kubernetes: bool

    @property
    def site(self) -> str:
        return _site_of(self.attempt)


def running_gpu_jobs() -> list[RunningJob]:
    """Running jobs that hold GPUs. A CPU job is never one."""
    attempts = Attempt.objects.filter(
        ended_at=None, gpus__gt=0, job__state=State.RUNNING, job__stop_requested_at=None
    )
    unread = ("job__spec_text", "job__decisions", "job__warnings")
    latest = {attempt.job_id: attempt for attempt in attempts.select_related("job").defer(*unread)}
    watches = Watch.objects.defer("evidence").in_bulk()
    new = [Watch(job_id=pk) for pk in latest if pk not in watches]
    watches |= {watch.pk: watch for watch in Watch.objects.bulk_create(new, ignore_conflicts=True)}
    rules = TeamRules.saved()
    clusters = Cluster.objects.filter(infra__startswith=KUBERNETES).values_list("name", flat=True)
    kubernetes = {KUBERNETES, *clusters} - simulated_clusters()
    return [
        RunningJob(
            attempt.job, attempt, watches[pk], rules.of(attempt.job.team_id), _site_of(attempt) in kubernetes
        )
        for pk, attempt in latest.items()
    ]


def _site_of(attempt: Attempt) -> str:
    return attempt.cluster or attempt.provider


def gpus_held(attempt: Attempt) -> int:
    """How many must report. A part of a GPU reports as a whole one."""
    nodes = max(1, attempt.nodes)
    return math.ceil(attempt.gpus / nodes) * nodes
