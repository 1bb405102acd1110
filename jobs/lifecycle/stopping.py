from django.db import transaction
from django.utils import timezone

from gpuplatform.accounts.audit import audit
from gpuplatform.accounts.models import User
from gpuplatform.core.tasks import enqueue_on_commit
from jobs.lifecycle.transition import change_state, locked, note
from jobs.models import Job, Origin
from jobs.states import State, StopReason
from jobs.status_text import describe


@transaction.atomic
def request_stop(job: Job, reason: StopReason, by: User | None = None, detail: str = "") -> bool:
    """Record a request to stop, and refresh `job`. False if it has ended or is being stopped.

    `detail` is a whole sentence; the job's page shows it as the reason.
    """
    current = locked(job.pk)
    # A job that is ending by itself needs no automatic stop, unless its machines are not being released.
    is_ending = current.state == State.STOPPING
    is_needed = not is_ending or by is not None or reason == StopReason.LEFTOVER or bool(current.stuck)
    accepted = current.is_live and not current.stop_requested_at and is_needed
    if accepted:
        current.stop_requested_at, current.stop_requested_by = timezone.now(), by
        current.stop_reason, current.stop_detail = reason, detail
        is_sample = current.origin == Origin.SAMPLE  # no backend will ever report its end
        if is_sample:
            current.attempts.filter(ended_at=None).update(ended_at=timezone.now(), needs_posting=True)
        if is_sample or current.state == State.QUEUED:
            change_state(current, State.CANCELLED)
        elif is_ending:
            current.save()
            note(current, describe(current))
        else:
            change_state(current, State.STOPPING)
        audit(by, "job.stop", str(current), reason=reason, detail=current.stop_detail)
        if not is_sample:
            enqueue_on_commit("jobs.tasks.send_stops", current.backend)
    job.refresh_from_db()
    return accepted


def stop_by_hand(job: Job, by: User, why: str = "") -> bool:
    """`why` is the person's own words, for the job's page and its owner."""
    why = " ".join(job.mask(why).split())
    detail = f"Stopped by {by}, who wrote: “{why}”" if why else ""
    return request_stop(job, StopReason.USER, by=by, detail=detail)


@transaction.atomic
def put_under_rules(job: Job, by: User) -> None:
    """Let the reaper and the dev lifetime stop a job that predates the platform, and refresh `job`."""
    if Job.objects.filter(pk=job.pk, predates_platform=True).update(predates_platform=False):
        note(job, f"{by} put it under the platform's rules, which may stop it.")
        audit(by, "job.put_under_rules", str(job))
    job.refresh_from_db()
