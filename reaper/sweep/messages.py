"""What the reaper tells a job's owner."""

from datetime import datetime
from typing import Any

from django.db.models import Max, Min, Q, QuerySet
from django.utils import timezone

from gpuplatform.accounts.models import Role, User
from gpuplatform.core.money import decimal_string, dollars
from gpuplatform.notifications.models import (
    ChannelKind,
    Delivery,
    DeliveryState,
    Event,
    InboxItem,
    Notification,
)
from gpuplatform.notifications.outbox import notify
from jobs.lifecycle import event_data, event_time
from jobs.models import Job, Kind, Origin
from jobs.status_text import local_time
from reaper.models import Watch


def outlook(job: Job, watch: Watch) -> str:
    if watch.stop_at is None:
        return "It will not be stopped automatically."
    when = f"It will be stopped at {local_time(watch.stop_at)} unless it gets busy or is snoozed."
    if job.kind == Kind.CLUSTER:
        return f"{when} That takes the cluster down: the files on its disk will be deleted."
    return f"{when} Files that it has not saved elsewhere will be deleted."


def send_warning(job: Job, watch: Watch) -> Notification:
    body = f"{watch.reason} {_cost(watch, 'costs')} {outlook(job, watch)}"
    data = _event_data(job, watch) | {"stop_at": event_time(watch.stop_at)}
    return _send(job, Event.IDLE_WARNED, f"{job.name} is idle", body, data)


def seen_at(warning_id: int) -> datetime | None:
    """When a warning was first read, or delivered by email or Slack. A webhook's receiver is no person."""
    read = InboxItem.objects.filter(notification=warning_id).aggregate(at=Min("read_at"))["at"]
    delivered = Delivery.objects.filter(
        Q(channel=None) | Q(channel__kind=ChannelKind.SLACK),
        notification=warning_id,
        state=DeliveryState.DELIVERED,
    )
    # The last try is the one that got through.
    times = delivered.annotate(at=Max("tries__at", default=timezone.now())).values_list("at", flat=True)
    return min(filter(None, [read, *times]), default=None)


def send_unseen_warning(job: Job, watch: Watch) -> None:
    """Once for each warning."""
    notify(
        key=f"reaper.unseen:{watch.warning_id}",
        kind="reaper.unseen",
        to=_leads_or_admins(job),
        title=f"{job.name} is idle, and its owner has not seen the warning",
        body=f"{watch.reason} {_cost(watch, 'costs')} A stop would delete the files on its disk, so it "
        f"stays up. Ask {job.username or 'whoever started it'}, or stop it yourself.",
        path=job.get_absolute_url(),
        team=job.team,
        job_id=job.pk,
    )


def send_stop(job: Job, watch: Watch, detail: str) -> None:
    body = f"{detail} {_cost(watch, 'cost')}"
    _send(job, Event.IDLE_STOPPED, f"{job.name} was stopped as idle", body, _event_data(job, watch))


def send_underuse(job: Job, watch: Watch) -> None:
    advice = "It is not stopped for this. Fewer or smaller GPUs may do."
    _send(job, "reaper.underused", f"{job.name} is underused", f"{watch.reason} {_waste(watch)} {advice}")


def send_hang(job: Job, watch: Watch) -> None:
    advice = "It is not stopped for this. Look at its log, and stop it if it is stuck."
    _send(job, "reaper.hung", f"{job.name} is probably hung", f"{watch.reason} {_waste(watch)} {advice}")


def _event_data(job: Job, watch: Watch) -> dict[str, Any]:
    rate = None if watch.usd_per_hour is None else decimal_string(watch.usd_per_hour)
    return {"reason": watch.reason, "usd_per_hour": rate, "job": event_data(job)}


def _send(job: Job, kind: str, title: str, body: str, data: dict[str, Any] | None = None) -> Notification:
    """To the submitter; where there is none to tell, to those above."""
    to = User.objects.filter(pk=job.user_id or 0, is_active=True) or _leads_or_admins(job)
    key = f"{kind}:{job.pk}:{timezone.now().isoformat()}"
    notify(
        key=key,
        kind=kind,
        to=to,
        title=title,
        body=body,
        path=job.get_absolute_url(),
        team=job.team,
        job_id=job.pk,
        data=data,
        inbox_only=job.origin == Origin.SAMPLE,
    )
    return Notification.objects.get(key=key)


def _leads_or_admins(job: Job) -> QuerySet[User]:
    active = User.objects.filter(is_active=True)
    leads = active.filter(memberships__team=job.team_id or 0, memberships__is_lead=True)
    return leads.exclude(pk=job.user_id or 0) or active.filter(role=Role.ADMIN)


def _cost(watch: Watch, verb: str) -> str:
    rate = watch.usd_per_hour
    return "Its price is not known." if rate is None else f"It {verb} {dollars(rate)} an hour."


def _waste(watch: Watch) -> str:
    rate = watch.wasted_usd_per_hour
    return "Its price is not known." if rate is None else f"It wastes {dollars(rate)} an hour."
