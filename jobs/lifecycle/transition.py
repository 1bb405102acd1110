"""One change of state, with everything that must happen beside it."""

from datetime import datetime

from django.db import transaction
from django.utils import timezone

from gpuplatform.core import hooks
from jobs.lifecycle.news import announce_end
from jobs.models import Job, JobEvent
from jobs.states import State, may_follow
from jobs.status_text import describe


def locked(job_id: int) -> Job:
    # Without the key lock, so that rows which refer to the job can be written meanwhile.
    return Job.objects.select_for_update(no_key=True).get(pk=job_id)


def clean_detail(text: str) -> str:
    """A backend's message may be of any length, and PostgreSQL cannot store a NUL in text."""
    return text.replace("\0", "")[:2000]


def change_state(
    job: Job, state: State, detail: str = "", at: datetime | None = None, is_news: bool = True
) -> None:
    """Save a locked job in a state that may follow its own."""
    if not may_follow(job.state, state):
        raise ValueError(f"{job} cannot go from {job.state} to {state}.")
    at = at or timezone.now()
    job.state, job.detail, job.held_by = state, clean_detail(detail), ""
    if not job.is_live:
        job.ended_at, job.stuck = at, ""
    job.save()
    JobEvent.objects.create(job=job, at=at, state=state, message=describe(job))
    if is_news and not job.is_live:
        announce_end(job, at)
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
