"""A job's situation in one sentence: why it waits, or why it ended."""

from datetime import datetime, timedelta

from django.utils import timezone

from gpuplatform.accounts.models import Organisation
from gpuplatform.core.money import plain
from jobs.models import Attempt, Job
from jobs.states import STUCK_AFTER, State, StopReason, Stuck

STALE_AFTER = timedelta(minutes=2)

_WHY_STOPPED: dict[str, str] = {
    StopReason.IDLE: "Stopped because its GPUs were idle.",
    StopReason.BUDGET: "Stopped because its budget is used up.",
    StopReason.LIFETIME: "Stopped at the end of its lifetime.",
    StopReason.LIMIT: "Stopped at its limit.",
    StopReason.LEFTOVER: "It was cancelled in SkyPilot, and the machines that it left were taken down.",
}

_LONG = f"for over {STUCK_AFTER.seconds // 60} minutes"
WHY_STUCK: dict[str, str] = {
    Stuck.UNANSWERED: f"SkyPilot has not answered {_LONG}.",
    Stuck.FORGOTTEN: f"SkyPilot answers, but has not listed the job {_LONG}.",
    Stuck.UNCONFIRMED: f"The launch has been unconfirmed {_LONG}.",
    Stuck.STOPPING: f"The job has been stopping {_LONG}, and its machines are not released.",
}


def describe(job: Job) -> str:
    if job.stop_reason == StopReason.USER and job.stop_detail and job.state == State.STOPPING:
        return f"{job.stop_detail} Waiting for its machines to be released."
    if job.stop_requested_at and job.state == State.STOPPING:
        return f"Stopping{_stop_cause(job)}: waiting for its machines to be released."
    if job.stop_requested_at and job.state == State.CANCELLED:
        return job.stop_detail or _WHY_STOPPED.get(job.stop_reason, f"Stopped by {job.stop_requested_by}.")
    return _kueue_reason(job) or job.detail or _default_text(job)


def is_stale(job: Job) -> bool:
    """Whether its backend has been silent for so long that the page must say so."""
    if not job.is_live or not job.backend or job.state == State.QUEUED:
        return False
    last_contact = job.observed_at or job.leased_until
    return last_contact is not None and timezone.now() - last_contact > STALE_AFTER


def describe_machines(attempt: Attempt) -> str:
    machines = f"{plain(attempt.gpus)} × {attempt.accelerator}" if attempt.accelerator else "CPUs"
    location = attempt.zone if attempt.cluster else attempt.zone or attempt.region
    details = ", ".join(filter(None, [location, "spot" if attempt.spot else ""]))
    text = f"{machines} on {attempt.cluster or attempt.provider}"
    return f"{text} ({details})" if details else text


def local_time(moment: datetime) -> str:
    """For a text that is stored or sent, and so cannot follow its reader's time zone."""
    local = moment.astimezone(Organisation.current().zone)
    return f"{local:%H:%M %Z} on {local.day} {local:%b}"


def _kueue_reason(job: Job) -> str:
    """Why Kueue keeps this job from running, if a recent reading says that it does."""
    if not (job.pk and job.name_on_cloud and job.state in (State.PROVISIONING, State.RECOVERING)):
        return ""
    fresh = job.workloads.filter(cluster__kubernetes__read_at__gte=timezone.now() - STALE_AFTER)
    # Each task has a name of its own, and of one name only the latest counts.
    latest = {workload.name: workload.reason for workload in fresh.order_by("created_at")}
    return job.mask(next(filter(None, latest.values()), ""))


def _stop_cause(job: Job) -> str:
    if job.stop_requested_by:
        return f", as {job.stop_requested_by} asked"
    return f" ({job.get_stop_reason_display().lower()})"


def _default_text(job: Job) -> str:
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
