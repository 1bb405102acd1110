"""A job's situation in one sentence: why it waits, or why it ended."""

from datetime import datetime, timedelta

from django.utils import timezone

from gpuplatform.accounts.models import Organisation
from gpuplatform.core.money import plain
from jobs.models import Attempt, Job
from jobs.states import STUCK_AFTER, State, StopReason, Stuck

STALE_AFTER = timedelta(minutes=2)

_STOPPED: dict[str, str] = {
    StopReason.IDLE: "Stopped because its GPUs were idle.",
    StopReason.BUDGET: "Stopped because its budget is used up.",
    StopReason.LIFETIME: "Stopped at the end of its lifetime.",
}

_LONG = f"for over {STUCK_AFTER.seconds // 60} minutes"
WHY_STUCK: dict[str, str] = {
    Stuck.UNANSWERED: f"SkyPilot has not answered {_LONG}.",
    Stuck.FORGOTTEN: f"SkyPilot answers, but has not listed the job {_LONG}.",
    Stuck.UNCONFIRMED: f"The launch has been unconfirmed {_LONG}.",
    Stuck.STOPPING: f"The job has been stopping {_LONG}, and its machines are not released.",
}


def describe(job: Job) -> str:
    if job.stop_requested_at and job.state == State.STOPPING:
        return f"Stopping{_by(job)}: waiting for its machines to be released."
    if job.stop_requested_at and job.state == State.CANCELLED:
        return job.stop_detail or _STOPPED.get(job.stop_reason) or f"Stopped by {job.stop_requested_by}."
    is_waiting = job.state in (State.PROVISIONING, State.RECOVERING) and job.name_on_cloud
    return (_why_kueue_holds(job) if is_waiting and job.pk else None) or job.detail or _by_state(job)


def is_stale(job: Job) -> bool:
    """Whether its backend has been silent for so long that the page must say so."""
    if not job.is_live or not job.backend or job.state == State.QUEUED:
        return False
    heard_at = job.observed_at or job.leased_until
    return heard_at is not None and timezone.now() - heard_at > STALE_AFTER


def describe_machines(attempt: Attempt) -> str:
    machines = f"{plain(attempt.gpus)} × {attempt.accelerator}" if attempt.accelerator else "CPUs"
    details = [attempt.zone or ("" if attempt.cluster else attempt.region), "spot" if attempt.spot else ""]
    aside = ", ".join(filter(None, details))
    return f"{machines} on {attempt.cluster or attempt.provider}" + (f" ({aside})" if aside else "")


def local_time(moment: datetime) -> str:
    """For a text that is stored or sent, and so cannot follow its reader's time zone."""
    local = moment.astimezone(Organisation.current().zone)
    return f"{local:%H:%M %Z} on {local.day} {local:%b}"


def _why_kueue_holds(job: Job) -> str | None:
    """Why Kueue keeps this job from running, if a recent reading says that it does."""
    fresh = job.workloads.filter(cluster__kubernetes__read_at__gte=timezone.now() - STALE_AFTER)
    workload = fresh.order_by("created_at").last()
    return (workload.reason or None) if workload else None


def _by(job: Job) -> str:
    if job.stop_requested_by:
        return f", as {job.stop_requested_by} asked"
    return f" ({job.get_stop_reason_display().lower()})"


def _by_state(job: Job) -> str:
    on_site = f" on {job.site}" if job.site else ""
    code = "" if job.exit_code is None else f" with exit code {job.exit_code}"
    sentences: dict[str, str] = {
        State.QUEUED: "Waiting for a worker to launch it.",
        State.LAUNCHING: f"Being launched{on_site}.",
        State.PROVISIONING: f"Waiting for machines{on_site}.",
        State.RUNNING: f"Running{on_site}.",
        State.RECOVERING: "It lost its machines and is waiting for new ones; the wait is not billed.",
        State.STOPPING: "Ending: waiting for its machines to be released.",
        State.SUCCEEDED: "Finished without an error.",
        State.FAILED: f"Failed{code}.",
        State.CANCELLED: "Stopped from outside gpuplatform.",
    }
    return sentences[job.state]
