"""What the reaper tells a job's owner."""

from django.db.models import QuerySet
from django.utils import timezone

from gpuplatform.accounts.models import Role, User
from gpuplatform.core.money import dollars
from gpuplatform.notifications.outbox import notify
from jobs.models import Job
from jobs.status_text import local_time
from reaper.models import Watch


def outlook(job: Job, watch: Watch) -> str:
    if watch.stop_at is None:
        return "It will not be stopped automatically."
    return f"It will be stopped at {local_time(watch.stop_at)} unless it gets busy or is snoozed."


def send_warning(job: Job, watch: Watch) -> None:
    body = f"{watch.reason} {_cost(watch, 'costs')} {outlook(job, watch)}"
    _send(job, "reaper.warning", f"{job.name} is idle", body)


def send_stop(job: Job, watch: Watch, detail: str) -> None:
    _send(job, "reaper.stop", f"{job.name} was stopped as idle", f"{detail} {_cost(watch, 'cost')}")


def send_underuse(job: Job, watch: Watch) -> None:
    advice = "It is not stopped for this. Fewer or smaller GPUs may do."
    _send(job, "reaper.underused", f"{job.name} is underused", f"{watch.reason} {_waste(watch)} {advice}")


def _send(job: Job, kind: str, title: str, body: str) -> None:
    """To the submitter; where there is none to tell, to those above."""
    to = User.objects.filter(pk=job.user_id or 0, is_active=True) or _leads_or_admins(job)
    key = f"{kind}:{job.pk}:{timezone.now().isoformat()}"
    path = job.get_absolute_url()
    notify(key=key, kind=kind, to=to, title=title, body=body, path=path, team=job.team, job_id=job.pk)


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
