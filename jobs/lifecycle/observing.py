"""Bringing a job in line with what its backend reports."""

from datetime import datetime

from django.db import transaction

from jobs.backends.base import Observation
from jobs.lifecycle.attempts import attempts_differ, record_attempts
from jobs.lifecycle.transition import change_state, clean_detail, locked, run_change_hooks
from jobs.models import Job, JobEvent, Log
from jobs.states import ENDED, State, may_follow


def has_changes(job: Job, observation: Observation) -> bool:
    """Whether applying it would change anything. Reads only the job and its prefetched attempts."""
    return (
        may_follow(job.state, observation.state)
        or (job.state == observation.state and job.detail != clean_detail(observation.detail))
        or observation.name_on_cloud not in ("", job.name_on_cloud)
        or attempts_differ(job, observation.attempts)
    )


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
    job.observed_at = polled_at
    job.name_on_cloud = observation.name_on_cloud or job.name_on_cloud
    job.exit_code = observation.exit_code
    ended_at = (observation.ended_at or polled_at) if observation.state in ENDED else None
    attempts = record_attempts(job, observation.attempts, polled_at, ended_at)
    if attempts:
        job.started_at = min(attempt.started_at for attempt in attempts)
        latest = attempts[-1]
        job.site = latest.cluster or latest.provider
        job.accelerator, job.gpus = latest.accelerator, latest.gpus
    if ended_at:
        ended_at = max([ended_at, *(attempt.ended_at for attempt in attempts if attempt.ended_at)])
    else:
        Log.objects.get_or_create(job=job)

    if may_follow(job.state, observation.state):
        change_state(job, observation.state, observation.detail, at=ended_at)
        return
    if job.state == observation.state:
        job.detail = clean_detail(observation.detail)
    job.save()
    run_change_hooks(job)
