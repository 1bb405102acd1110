"""What a rule would have done in the last week."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from django.db.models import Q
from django.utils import timezone

from jobs.models import Attempt
from reaper import store
from reaper.exemptions import rule_for
from reaper.replay import busy_again_after, replay
from reaper.rule import Rule
from reaper.rules import Rules
from reaper.series import Gpus
from reaper.subjects import gpus_held

SPAN = timedelta(days=7)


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
    stops: list[WouldStop] = field(default_factory=list)

    @property
    def busy_again(self) -> int:
        return sum(stop.busy_again for stop in self.stops)


def try_rules(rules: Rules, team_id: int | None = None) -> Trial:
    """Snoozes, the cap and the brake are left out: they depend on what people and other jobs would do."""
    now = timezone.now()
    attempts = Attempt.objects.filter(Q(ended_at=None) | Q(ended_at__gt=now - SPAN), gpus__gt=0)
    if team_id:
        attempts = attempts.filter(job__team=team_id)
    by_job: dict[int, list[Attempt]] = defaultdict(list)
    for attempt in attempts.select_related("job__team").defer("job__spec_text", "job__decisions"):
        by_job[attempt.job_id].append(attempt)

    trial = Trial()
    longest = max(rule.window for rule in [rules.default, *map(rules.of, rules.overrides)])
    for job_id, gpus in store.load(list(by_job), (now - SPAN).timestamp() - longest, now.timestamp()):
        if gpus:
            _try_job(trial, by_job[job_id], gpus, rules.of(by_job[job_id][0].job.team_id), now)
    trial.stops.sort(key=lambda stop: (stop.busy_again, stop.at), reverse=True)
    return trial


def _try_job(trial: Trial, attempts: list[Attempt], gpus: Gpus, team_rule: Rule, now: datetime) -> None:
    trial.measured_jobs += 1
    was_warned = False
    for attempt in attempts:
        rule, _ = rule_for(attempt.job, team_rule, None, attempt.started_at)
        ended = attempt.ended_at or now
        since = (now - SPAN).timestamp()
        result = replay(
            gpus, gpus_held(attempt), attempt.started_at.timestamp(), ended.timestamp(), rule, since
        )
        was_warned |= result.warned_at is not None
        if result.stopped_at is not None:
            at = datetime.fromtimestamp(result.stopped_at, UTC)
            again = busy_again_after(gpus, result.stopped_at, now.timestamp(), rule)
            trial.stops.append(WouldStop(attempt, at, ended - at, again))
            break
    trial.warned_jobs += was_warned
