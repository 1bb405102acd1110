"""Warning the owner of a job that nears a limit, and stopping one that has reached it."""

from collections import defaultdict
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db import transaction
from django.db.models import Q, QuerySet

from gpuplatform.formats.durations import format_duration
from gpuplatform.notifications.models import Notification
from gpuplatform.notifications.outbox import notify
from jobs import lifecycle
from jobs.lifecycle.transition import locked
from jobs.limits.usage import Usage, meters_of, usage_of
from jobs.models import Attempt, Job
from jobs.spec.limits import as_shown, as_written
from jobs.states import State, StopReason

# Under a `max_cost`, machines of unknown price are held no longer. Their price may yet be learnt meanwhile.
UNPRICED_FOR = timedelta(minutes=30)


class Notice(NamedTuple):
    key: str  # A raised limit has a new one, and so is warned of again.
    title: str
    body: str


def _watched() -> QuerySet[Job]:
    """SkyPilot would only replace a replica."""
    limited = Job.objects.live().filter(Q(max_duration__isnull=False) | Q(max_cost__isnull=False))
    started = limited.filter(started_at__isnull=False, is_replica=False)
    return started.exclude(state=State.STOPPING).exclude(backend="")


def enforce(now: datetime) -> None:
    """In three queries, and a few more for each job that is due a warning or a stop."""
    attempts = defaultdict(list)
    for attempt in Attempt.objects.filter(job__in=_watched()).only(
        "job_id", "started_at", "ended_at", "usd_per_hour"
    ):
        attempts[attempt.job_id].append(attempt)
    due = set()
    notices: dict[str, int] = {}
    for job in _watched().only("name", "max_duration", "max_cost", "quoted_usd_per_hour", "sweep"):
        usage = usage_of(job, attempts[job.pk], now)
        if _reason_to_stop(job, usage):
            due.add(job.pk)
        notices |= {notice.key: job.pk for notice in _notices(job, usage)}
    sent = set(Notification.objects.filter(key__in=notices).values_list("key", flat=True))
    for job_id in sorted(due | {job_id for key, job_id in notices.items() if key not in sent}):
        _enforce_on(job_id, now)


@transaction.atomic
def _enforce_on(job_id: int, now: datetime) -> None:
    """Under the row's lock, so that a raise at the last second is either refused or honoured."""
    job = locked(job_id)
    if not job.is_live or job.state == State.STOPPING:
        return
    usage = usage_of(job, job.attempts.all(), now)
    if reason := _reason_to_stop(job, usage):
        lifecycle.request_stop(job, StopReason.LIMIT, detail=reason)
        return
    for notice in _notices(job, usage):
        owner, path = [job.user] if job.user else [], job.get_absolute_url()
        if notify(**notice._asdict(), kind="job.expiring", to=owner, path=path, job_id=job.pk):
            lifecycle.note(job, notice.body)


def _reason_to_stop(job: Job, usage: Usage) -> str:
    furthest = max(meters_of(job, usage), key=lambda meter: meter.share, default=None)
    if furthest and furthest.share >= 1:
        return f"Stopped at its {furthest.key} of {as_shown(furthest.limit)}."
    if job.max_cost and usage.is_holding_unpriced and usage.unpriced >= UNPRICED_FOR:
        return "Stopped because its machines have no price, so its max_cost could not be kept."
    return ""


def _notices(job: Job, usage: Usage) -> list[Notice]:
    notices = []
    subject = f"sweep-{job.sweep_id}" if job.sweep_id else job.pk  # Only the first of its jobs says so.
    others = " The other jobs of its sweep send no such warning." if job.sweep_id else ""
    for meter in meters_of(job, usage):
        if meter.is_near and meter.hours_left:
            limit = f"{meter.key} of {as_shown(meter.limit)}"
            left = format_duration(timedelta(minutes=max(1, round(min(meter.hours_left, 1e6) * 60))))
            body = f"It reaches its {limit} in about {left}, and is then stopped, unless the limit is raised."
            key = f"limit-near:{subject}:{meter.key}:{as_written(meter.limit)}"
            notices.append(Notice(key, f"{job.name} is near its {limit}", body + others))
    if job.max_cost and usage.is_holding_unpriced:
        body = (
            "Its machines have no price, so its max_cost cannot be kept. It is stopped once it has held them "
            f"for {format_duration(UNPRICED_FOR)}, unless that limit is lifted."
        )
        title = f"The cost of {job.name} cannot be counted"
        notices.append(Notice(f"limit-unpriced:{subject}", title, body + others))
    return notices
