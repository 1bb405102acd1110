"""One change of state, with everything that must happen beside it."""

from datetime import datetime

from django.db import transaction
from django.utils import timezone

from gpuplatform.core import hooks
from gpuplatform.notifications.outbox import notify
from jobs.models import Job, JobEvent, Origin
from jobs.states import State, StopReason, may_follow
from jobs.status_text import describe


def locked(job_id: int) -> Job:
    # Without the key lock, so that rows which refer to the job can be written meanwhile.
    return Job.objects.select_for_update(no_key=True).get(pk=job_id)


def clean_detail(text: str) -> str:
    """A backend's message may be of any length, and PostgreSQL cannot store a NUL in text."""
    return text.replace("\0", "")[:2000]


def change_state(job: Job, state: State, detail: str = "", at: datetime | None = None) -> None:
    """Save a locked job in a state that may follow its own."""
    if not may_follow(job.state, state):
        raise ValueError(f"{job} cannot go from {job.state} to {state}.")
    at = at or timezone.now()
    job.state, job.detail, job.held_by = state, clean_detail(detail), ""
    if not job.is_live:
        job.ended_at, job.stuck = at, ""
    job.save()
    JobEvent.objects.create(job=job, at=at, state=state, message=describe(job))
    if not job.is_live:
        _notify_submitter(job, at)
    run_change_hooks(job)


def run_change_hooks(job: Job) -> None:
    for app in hooks.installed():
        for on_change in app.on_job_change:
            on_change(job.pk)


def note(job: Job, message: str) -> None:
    """Add a line to the timeline."""
    JobEvent.objects.create(job=job, message=clean_detail(message))


@transaction.atomic
def warn(job_id: int, message: str) -> None:
    """Put a warning at the top of the job's page and in its timeline, once."""
    job = locked(job_id)
    message = job.mask(message)
    if message not in job.warnings:
        job.warnings.append(message)
        job.save(update_fields=["warnings"])
        note(job, message)


def _notify_submitter(job: Job, ended_at: datetime) -> None:
    if job.user is None or job.origin != Origin.SUBMITTED or job.stop_requested_by_id == job.user_id:
        return
    if job.state == State.CANCELLED and job.stop_reason == StopReason.IDLE:
        return  # The reaper has told them, with its evidence.
    ending = "was stopped" if job.state == State.CANCELLED else job.state
    notify(
        key=f"job-ended:{job.pk}:{ended_at.isoformat()}",  # an abandoned job can end a second time
        kind="job.failed" if job.state == State.FAILED else "job.ended",
        to=[job.user],
        title=f"{job.name} {ending}",
        body=describe(job),
        path=job.get_absolute_url(),
        job_id=job.pk,
    )
