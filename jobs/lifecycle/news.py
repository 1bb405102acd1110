"""What a job's owner, Slack and webhooks are told of its end."""

from datetime import UTC, datetime
from typing import Any

from django.conf import settings

from gpuplatform.notifications.models import ChannelKind
from gpuplatform.notifications.outbox import listeners, notify
from jobs.models import Job, Origin
from jobs.states import State, StopReason
from jobs.status_text import describe


def event_data(job: Job) -> dict[str, Any]:
    """The job in a webhook's payload. It holds nothing of the spec, where secrets are."""
    return {
        "id": job.pk,
        "name": job.name,
        "state": job.state,
        "user": job.username or None,
        "team": job.team.name if job.team else None,
        "cost_owner": job.cost_owner.name if job.cost_owner else None,
        "exit_code": job.exit_code,
        "stop_reason": job.stop_reason or None,
        "started_at": event_time(job.started_at),
        "ended_at": event_time(job.ended_at),
        "url": settings.PUBLIC_URL + job.get_absolute_url(),
    }


def event_time(moment: datetime | None) -> str | None:
    return f"{moment.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}" if moment else None


def announce_end(job: Job, ended_at: datetime) -> None:
    if job.origin not in (Origin.SUBMITTED, Origin.DISCOVERED):
        return
    kind = f"job.{job.state}"
    to = [job.user] if job.user and _is_news_to_owner(job) else []
    if not to and not listeners(kind, job.team).exists():
        return
    is_stopped = job.state == State.CANCELLED
    reason = describe(job)
    notify(
        key=f"job-ended:{job.pk}:{ended_at.isoformat()}",  # an abandoned job can end a second time
        kind=kind,
        to=to,
        title=f"{job.name} {'was stopped' if is_stopped else job.state}",
        body=reason,
        path=job.get_absolute_url(),
        team=job.team,
        job_id=job.pk,
        data={"reason": reason, "job": event_data(job)},
        topic="stopped" if is_stopped and job.stop_requested_by_id and job.stop_detail else "",
        channel_kind=ChannelKind.WEBHOOK if job.sweep_id else None,
    )


def _is_news_to_owner(job: Job) -> bool:
    if job.sweep_id:
        return False  # People are told once, when the whole sweep has ended.
    if job.stop_requested_by_id == job.user_id:
        return False
    if job.state == State.CANCELLED and job.stop_reason == StopReason.IDLE:
        return False  # The reaper has told them, with its evidence.
    # Whoever uses `sky` follows a job there, but cannot see why the platform stopped it.
    return job.origin == Origin.SUBMITTED or job.stop_reason not in ("", StopReason.LEFTOVER)
