"""An admin abandons a stuck job. It is reopened if its backend turns out to have it after all."""

from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Value
from django.db.models.functions import Greatest
from django.utils import timezone

from gpuplatform.accounts.audit import audit
from gpuplatform.accounts.models import User
from gpuplatform.core.problems import Problem, Refusal
from jobs.backends.base import Observation
from jobs.lifecycle.observing import apply_observation
from jobs.lifecycle.transition import change_state, locked
from jobs.models import Job, JobEvent, Log
from jobs.states import LIVE, State, Stuck

REOPENABLE_FOR = timedelta(days=30)


@transaction.atomic
def abandon(job: Job, by: User, reason: str) -> None:
    """End a stuck job here, billed until it was last seen, and refresh `job`. Its backend is not told."""
    current, now = locked(job.pk), timezone.now()
    if not current.stuck:
        raise Refusal(Problem("not_stuck", "Only a job that is stuck can be abandoned."), 409)
    is_listed = current.stuck == Stuck.STOPPING
    if is_listed and not current.stop_requested_at:
        raise Refusal(Problem("stop_first", "Stop the job first: that may release its machines."), 409)
    last_seen = current.observed_at or now
    current.attempts.filter(ended_at=None).update(
        ended_at=Greatest("started_at", Value(last_seen)), estimated=True, needs_posting=True
    )
    current.tasks.filter(state__in=LIVE).update(state=State.FAILED)
    # A job that is still listed would be reopened at once. One that was never found is left to discovery.
    current.sought_until = now + REOPENABLE_FOR if current.remote_id and not is_listed else None
    audit(by, "job.abandon", str(current), reason=reason, stuck=current.stuck, last_news=current.observed_at)
    change_state(current, State.FAILED, f"Abandoned by {by}, as it was stuck: {reason}")
    job.refresh_from_db()


@transaction.atomic
def reopen(job_id: int, observation: Observation, polled_at: datetime) -> None:
    """Its backend knows an abandoned job after all, so it is followed and billed as if it had never ended."""
    job = locked(job_id)
    if job.sought_until is None:
        return
    job.state = State.STOPPING if job.stop_requested_at else State.PROVISIONING
    job.detail, job.ended_at, job.sought_until = "", None, None
    job.save()
    still_held = [attempt.key for attempt in observation.attempts if attempt.ended_at is None]
    latest = {attempt.key: attempt.pk for attempt in job.attempts.filter(key__in=still_held)}
    job.attempts.filter(pk__in=latest.values()).update(ended_at=None)
    job.attempts.update(needs_posting=True)
    Log.objects.filter(job=job).update(complete=False)
    JobEvent.objects.create(job=job, state=job.state, message="Found again, and so no longer abandoned.")
    audit(None, "job.reopen", str(job))
    apply_observation(job_id, observation, polled_at)
