"""What a rule would have done in the last week."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import pairwise

from django.db.models import Q, QuerySet
from django.utils import timezone

from gpuplatform.core.bulk import batches
from jobs.models import Attempt
from reaper.exemptions import rule_for
from reaper.readings import store
from reaper.readings.running import gpus_held, rule_of
from reaper.replay.simulation import replay
from reaper.rules.decision import busy_again_after
from reaper.rules.series import Gpus, of_tasks
from reaper.team_rules import TeamRules

SPAN = timedelta(days=7)
MAX_SECONDS = 20  # it runs in a web request, which a proxy would cut off
_JOBS_AT_ONCE = 50


@dataclass(frozen=True)
class WouldStop:
    attempt: Attempt
    at: datetime
    ran_on: timedelta  # how much longer the attempt really ran
    busy_again: bool  # later, so the stop would have cut off work


@dataclass
class Trial:
    measured_jobs: int = 0
    warned_jobs: int = 0
    untried_jobs: int = 0  # the oldest, if time ran out
    stops: list[WouldStop] = field(default_factory=list)

    @property
    def busy_again(self) -> int:
        return sum(stop.busy_again for stop in self.stops)


def try_rules(rules: TeamRules, team_id: int | None = None) -> Trial:
    """Snoozes, the cap and the brake are left out: they depend on what people and other jobs would do."""
    now, deadline = timezone.now(), time.monotonic() + MAX_SECONDS
    attempts = Attempt.objects.filter(Q(ended_at=None) | Q(ended_at__gt=now - SPAN))
    with_gpus = attempts.filter(gpus__gt=0)
    if team_id:
        with_gpus = with_gpus.filter(Q(task=None, job__team=team_id) | Q(task__team=team_id))
    job_ids = list(with_gpus.order_by("-job_id").values_list("job_id", flat=True).distinct())

    trial = Trial(untried_jobs=len(job_ids))
    longest = max(rule.window for rule in [rules.default, *map(rules.of, rules.overrides)])
    start = (now - SPAN).timestamp() - longest
    with suppress(TimeoutError):
        for own, gpus in _with_readings(attempts, job_ids, start, now.timestamp()):
            if time.monotonic() > deadline:
                break
            if gpus:
                _try_job(trial, own, gpus, rules, now, deadline)
            trial.untried_jobs -= 1
    trial.stops.sort(key=lambda stop: (stop.busy_again, stop.at), reverse=True)
    return trial


def _with_readings(
    attempts: QuerySet[Attempt], job_ids: list[int], start: float, end: float
) -> Iterator[tuple[list[Attempt], Gpus]]:
    attempts = attempts.select_related("job__team", "task").defer("job__spec_text", "job__decisions")
    for some in batches(job_ids, _JOBS_AT_ONCE):
        by_job: dict[int, list[Attempt]] = defaultdict(list)
        for attempt in attempts.filter(job__in=some).order_by("number"):
            by_job[attempt.job_id].append(attempt)
        for job_id, gpus in store.load(some, start, end):
            yield by_job[job_id], gpus


def _try_job(
    trial: Trial, attempts: list[Attempt], gpus: Gpus, rules: TeamRules, now: datetime, deadline: float
) -> None:
    was_warned, since = False, (now - SPAN).timestamp()
    for together, started, ended in _stoppable_periods(attempts, now):
        largest = max(together, key=lambda attempt: attempt.gpus)
        rule, _ = rule_for(largest.job, rule_of(together, rules), None, started)
        own, held = of_tasks(gpus, *(each.task_id for each in together)), sum(map(gpus_held, together))
        result = replay(own, held, started.timestamp(), ended.timestamp(), rule, since, deadline)
        was_warned |= result.warned_at is not None
        if result.stopped_at is not None:
            at = datetime.fromtimestamp(result.stopped_at, UTC)
            again = busy_again_after(gpus, result.stopped_at, now.timestamp(), rule)
            trial.stops.append(WouldStop(largest, at, ended - at, again))
            break
    trial.measured_jobs += 1
    trial.warned_jobs += was_warned


def _stoppable_periods(
    attempts: list[Attempt], now: datetime
) -> Iterator[tuple[list[Attempt], datetime, datetime]]:
    """Each period in which the same attempts ran, with those that held GPUs. Work on CPUs spares a job."""
    moments = sorted({moment for each in attempts for moment in (each.started_at, each.ended_at or now)})
    for start, end in pairwise(moments):
        running = [each for each in attempts if each.started_at <= start < (each.ended_at or now)]
        counted = [each for each in running if each.gpus or not (each.task and each.task.is_auxiliary)]
        if counted and all(each.gpus for each in counted):
            yield counted, start, end
