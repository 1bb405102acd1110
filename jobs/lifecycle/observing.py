"""Bringing a job in line with what its backend reports."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from decimal import Decimal

from django.db import transaction

from jobs.backends.base import Observation
from jobs.lifecycle.attempts import attempts_differ, record_attempts
from jobs.lifecycle.tasks import record_tasks, tasks_differ
from jobs.lifecycle.transition import change_state, clean_detail, locked, run_change_hooks, warn
from jobs.models import Attempt, Job, JobEvent, Log, Origin
from jobs.states import ENDED, State, may_follow

# A job that is first seen this long after its end is history, and nobody is told of it.
NEWS_FOR = timedelta(hours=1)


def has_changes(job: Job, attempts: Sequence[Attempt], observation: Observation) -> bool:
    """Whether applying it would change anything. Reads only its arguments and the prefetched tasks."""
    return (
        may_follow(job.state, observation.state)
        or (job.state == observation.state and job.detail != clean_detail(observation.detail))
        or observation.name_on_cloud not in ("", job.name_on_cloud)
        or (observation.is_replica and not job.is_replica)
        or attempts_differ(attempts, observation.attempts)
        or tasks_differ(job, observation.tasks)
        or bool(observation.tasks and _has_attempt_without_task(attempts, observation))
    )


def _has_attempt_without_task(attempts: Sequence[Attempt], observation: Observation) -> bool:
    reported = {attempt.key for attempt in observation.attempts}
    return any(attempt.task_id is None and attempt.key in reported for attempt in attempts)


@transaction.atomic
def confirm_unchanged(job_ids: list[int], polled_at: datetime) -> None:
    # A row that someone holds is skipped: waiting for many rows at once invites a deadlock.
    behind = Job.objects.filter(pk__in=job_ids).exclude(observed_at__gt=polled_at)
    free = behind.select_for_update(skip_locked=True, no_key=True)
    # As a subquery, a planner with old statistics would run it again for every row.
    Job.objects.filter(pk__in=list(free.values_list("pk", flat=True))).update(observed_at=polled_at)


@transaction.atomic
def record_discovered(job: Job, observation: Observation, polled_at: datetime) -> None:
    """Save a job that its backend already has. One that has ended is never seen as live."""
    job.state = State.PROVISIONING
    job.save()
    message = f"Started with sky by {job.username or 'an unknown user'}."
    JobEvent.objects.create(job=job, at=job.created_at, state=job.state, message=message)
    apply_observation(job.pk, observation, polled_at)


@transaction.atomic
def apply_observation(job_id: int, observation: Observation, polled_at: datetime) -> None:
    """`polled_at` is when the backend was asked: an answer older than the last one is dropped."""
    job = locked(job_id)
    if not job.is_live or (job.observed_at and job.observed_at > polled_at):
        return
    if job.commands_failed and observation.state == State.SUCCEEDED:
        detail = "Its commands failed, and the cluster took itself down; see the log."
        observation = replace(observation, state=State.FAILED, detail=detail)
    is_just_found = job.origin == Origin.DISCOVERED and job.observed_at is None
    job.observed_at = polled_at
    job.is_replica |= observation.is_replica
    job.name_on_cloud = observation.name_on_cloud or job.name_on_cloud
    job.exit_code = observation.exit_code
    ended_at = (observation.ended_at or polled_at) if observation.state in ENDED else None
    tasks = record_tasks(job, observation.tasks)
    attempts = record_attempts(job, tasks, observation.attempts, polled_at, ended_at)
    if attempts:
        job.started_at = min(attempt.started_at for attempt in attempts)
        _copy_machines(job, _held_together(attempts) if tasks else attempts[-1:])
    if ended_at:
        ended_at = max([ended_at, *(attempt.ended_at for attempt in attempts if attempt.ended_at)])
    else:
        Log.objects.get_or_create(job=job)

    if may_follow(job.state, observation.state):
        is_history = is_just_found and ended_at is not None and polled_at - ended_at > NEWS_FOR
        change_state(job, observation.state, observation.detail, at=ended_at, is_news=not is_history)
        return
    if job.state == observation.state:
        job.detail = clean_detail(observation.detail)
    job.save()
    run_change_hooks(job)


@transaction.atomic
def record_failed_commands(job_id: int, message: str) -> None:
    """Only its log tells this of a cluster."""
    warn(job_id, message)
    Job.objects.filter(pk=job_id).update(commands_failed=True)


def _held_together(attempts: Sequence[Attempt]) -> list[Attempt]:
    """The attempts that run now. With none, those that ran at once with the most GPUs."""

    def running_at(moment: datetime) -> list[Attempt]:
        return [each for each in attempts if each.ended_at and each.started_at <= moment < each.ended_at]

    if running := [attempt for attempt in attempts if attempt.ended_at is None]:
        return running
    return max((running_at(attempt.started_at) or [attempt] for attempt in attempts), key=_gpus)


def _gpus(attempts: Sequence[Attempt]) -> Decimal:
    return sum((attempt.gpus for attempt in attempts), Decimal(0))


def _copy_machines(job: Job, attempts: Sequence[Attempt]) -> None:
    largest = max(attempts, key=lambda attempt: attempt.gpus)
    is_one_type = all(attempt.accelerator in ("", largest.accelerator) for attempt in attempts)
    job.site = largest.cluster or largest.provider
    job.accelerator = largest.accelerator if is_one_type else ""
    job.gpus = _gpus(attempts)
