"""From admission until the backend is known to have the job.

`leased_until` doubles as the launch's identity: a worker that comes back late finds another value
there, and writes nothing.
"""

from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from gpuplatform.core.locks import lock_for_transaction
from gpuplatform.core.tasks import enqueue_on_commit
from jobs.backends import backend_name
from jobs.backends.base import Lookup, Presence
from jobs.lifecycle import backlog
from jobs.lifecycle.holding import RECHECK_AFTER
from jobs.lifecycle.transition import change_state, clean_detail, locked
from jobs.models import Job, JobEvent, Log
from jobs.policy.pipeline import PipelineRun
from jobs.states import State

RETRY_AFTER = timedelta(seconds=10)
ALREADY_THERE = "It was launched before, so it is not sent again."
UNCONFIRMED = "Launch unconfirmed: it is not known yet whether the job arrived, so it is not sent again."


def lock_starts() -> None:
    """One start at a time, here or with `sky`, or two would both take the last room or the last slot."""
    lock_for_transaction("jobs.dispatch")


def launch_lock(job_id: int) -> str:
    """The name of the lock that a worker holds while it launches the job."""
    return f"launch {job_id}"


def enqueue(job: Job, result: PipelineRun) -> None:
    """Save a new job."""
    _copy_result(job, result)
    job.save()
    JobEvent.objects.create(job=job, state=State.QUEUED, message=f"Submitted by {job.username}.")
    # The sweep sees only the head of the backlog, and so cannot tell a job far behind why it waits.
    if backlog.needs_slot(job.backend, job.kind) and job.pk not in backlog.current_plan().ready:
        job.detail = backlog.WAITING_ITS_TURN
        job.save(update_fields=["detail"])
    enqueue_on_commit("jobs.tasks.launch_ready")


def enqueue_together(reviewed: list[tuple[Job, PipelineRun]]) -> None:
    """Save a sweep's new jobs, in a few queries."""
    for job, result in reviewed:
        _copy_result(job, result)
    jobs = Job.objects.bulk_create(job for job, _ in reviewed)
    JobEvent.objects.bulk_create(
        JobEvent(job=job, state=State.QUEUED, message=f"Submitted by {job.username}, in a sweep.")
        for job in jobs
    )
    ready = set(backlog.current_plan().ready)
    behind = [job.pk for job in jobs if backlog.needs_slot(job.backend, job.kind) and job.pk not in ready]
    explain_wait(behind, backlog.WAITING_ITS_TURN)
    enqueue_on_commit("jobs.tasks.launch_ready")


def explain_wait(job_ids: list[int], detail: str) -> None:
    unexplained = Job.objects.filter(pk__in=job_ids, state=State.QUEUED).exclude(detail=detail)
    unexplained.update(detail=detail, held_by="")


def postpone(job_id: int, detail: str, delay: timedelta = RETRY_AFTER) -> None:
    """Take a queued job out of the line for a while, so that those behind it go on."""
    queued = Job.objects.filter(pk=job_id, state=State.QUEUED)
    queued.update(detail=detail, held_by="", leased_until=timezone.now() + delay)


def keep_waiting(job: Job, result: PipelineRun, held_by: str, detail: str) -> None:
    """Hold a locked, queued job that the policies have passed, with the placement that it waits for."""
    _copy_result(job, result)
    job.held_by, job.detail, job.leased_until = held_by, detail, timezone.now() + RECHECK_AFTER
    job.save()


@transaction.atomic
def begin_launch(job_id: int, result: PipelineRun, lease: datetime) -> Job | None:
    """Claim a queued job. Whoever gets it back, and nobody else, may send it once."""
    job = locked(job_id)
    if job.state != State.QUEUED:
        return None
    _copy_result(job, result)
    job.leased_until, job.request_id, job.observed_at = lease, "", None
    change_state(job, State.LAUNCHING)
    return job


@transaction.atomic
def look_up_queued(job_id: int) -> None:
    """Its backend lists the name of a job that we never sent, as after a restore. The next poll adopts it."""
    job = locked(job_id)
    # A job that got as far as provisioning has moved on since, and has a new name.
    last = job.events.filter(state__in=[State.LAUNCHING, State.PROVISIONING]).last()
    if job.state == State.QUEUED and (last is None or last.state == State.PROVISIONING):
        job.leased_until = timezone.now()
        change_state(job, State.LAUNCHING, ALREADY_THERE)


def record_request(job: Job, request_id: str) -> None:
    Job.objects.filter(pk=job.pk, leased_until=job.leased_until).update(request_id=request_id)
    enqueue_on_commit("jobs.tasks.poll_backend", job.backend)


def explain_unconfirmed(job: Job) -> None:
    same_launch = Job.objects.filter(pk=job.pk, leased_until=job.leased_until, state=State.LAUNCHING)
    same_launch.update(detail=UNCONFIRMED)


@transaction.atomic
def requeue(job: Job, detail: str) -> None:
    """The backend certainly does not have the job."""
    current = _lock_if_unconfirmed(job)
    if current is None:
        return
    if current.stop_requested_at:
        change_state(current, State.CANCELLED)
    elif current.state == State.LAUNCHING:
        current.leased_until = timezone.now() + RETRY_AFTER
        change_state(current, State.QUEUED, detail)


@transaction.atomic
def refuse_launch(job: Job, detail: str) -> None:
    if current := _lock_if_unconfirmed(job):
        change_state(current, State.CANCELLED if current.stop_requested_at else State.FAILED, detail)


@transaction.atomic
def apply_lookup(job: Job, lookup: Lookup, asked_at: datetime) -> None:
    current = _lock_if_unconfirmed(job)
    if current is None:
        return
    # An answer that came since the job was read is newer than the lookup.
    lease_expired = current.request_id == job.request_id and _has_no_sender(current, asked_at)
    if lookup.presence is Presence.FOUND:
        _adopt(current, lookup.remote_id)
    elif lookup.presence is Presence.REFUSED:
        refuse_launch(current, lookup.detail)
    elif lookup.presence is Presence.ABSENT and lease_expired:
        requeue(current, "The launch never arrived, and will be sent again.")
    elif lookup.presence is Presence.PENDING:
        current.observed_at = asked_at
        current.detail = clean_detail(lookup.detail)
        current.save(update_fields=["observed_at", "detail"])
    elif lease_expired:
        explain_unconfirmed(current)


def _has_no_sender(job: Job, asked_at: datetime) -> bool:
    """The lease covers a worker that lost the database, and the lock covers a clock that jumped ahead."""
    if job.leased_until is None or job.leased_until >= asked_at:
        return False
    return lock_for_transaction(launch_lock(job.pk), wait=False)


def _adopt(job: Job, remote_id: str) -> None:
    # A stop that was sent before the job existed did nothing.
    job.remote_id, job.stop_sent_at = remote_id, None
    job.save()
    Log.objects.get_or_create(job=job)
    if job.state == State.LAUNCHING:
        change_state(job, State.PROVISIONING)


def _lock_if_unconfirmed(job: Job) -> Job | None:
    """The locked row, unless its launch was confirmed, ended or claimed anew since `job` was read."""
    current = locked(job.pk)
    same_launch = current.leased_until == job.leased_until
    return current if same_launch and current.is_live and not current.remote_id else None


def _copy_result(job: Job, result: PipelineRun) -> None:
    offer = result.plan.options[0].offer
    job.decisions = [outcome.as_stored() for outcome in result.outcomes]
    job.warnings = list(result.warnings)
    job.priority = result.plan.priority.value
    job.backend = backend_name(offer.placement)
    job.site = offer.site
    job.accelerator = offer.placement.accelerator
    job.gpus = offer.placement.gpus
    job.quoted_usd_per_hour = offer.usd_per_hour
    job.max_duration, job.max_cost = result.plan.spec.max_duration, result.plan.spec.max_cost
