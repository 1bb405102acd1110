"""The jobs that a sweep looks at."""

import math
from dataclasses import dataclass

from jobs.catalog.models import Cluster
from jobs.models import Attempt, Job, Origin
from jobs.states import State
from reaper.models import Watch
from reaper.rules.rule import Rule
from reaper.team_rules import Rules


@dataclass(frozen=True)
class Subject:
    job: Job
    attempt: Attempt
    watch: Watch
    rule: Rule
    on_kubernetes: bool

    @property
    def site(self) -> str:
        return self.attempt.cluster or self.attempt.provider


def running_subjects() -> list[Subject]:
    """Running jobs that hold GPUs. A CPU job is never one."""
    attempts = Attempt.objects.filter(
        ended_at=None, gpus__gt=0, job__state=State.RUNNING, job__stop_requested_at=None
    )
    unread = ("job__spec_text", "job__decisions", "job__warnings")
    latest = {attempt.job_id: attempt for attempt in attempts.select_related("job").defer(*unread)}
    watches = Watch.objects.defer("evidence").in_bulk()
    watches |= {
        watch.pk: watch
        for watch in Watch.objects.bulk_create(
            [Watch(job_id=pk) for pk in latest if pk not in watches], ignore_conflicts=True
        )
    }
    rules = Rules.saved()
    kubernetes = {"k8s", *Cluster.objects.filter(infra__startswith="k8s").values_list("name", flat=True)}
    return [
        Subject(
            attempt.job,
            attempt,
            watches[pk],
            rules.of(attempt.job.team_id),
            (attempt.cluster or attempt.provider) in kubernetes and attempt.job.origin != Origin.SAMPLE,
        )
        for pk, attempt in latest.items()
    ]


def gpus_held(attempt: Attempt) -> int:
    """How many must report. A part of a GPU reports as a whole one."""
    nodes = max(1, attempt.nodes)
    return math.ceil(attempt.gpus / nodes) * nodes
