"""A dev environment ends at `expires_at`, unless its owner extends it."""

from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from gpuplatform.accounts.access import is_admin, require
from gpuplatform.accounts.audit import audit
from gpuplatform.accounts.models import User
from gpuplatform.core.problems import Problem, Refusal
from gpuplatform.notifications.outbox import notify
from jobs import lifecycle
from jobs.dev.models import DevRule
from jobs.lifecycle.transition import locked
from jobs.models import Job, Origin
from jobs.states import State, StopReason
from jobs.status_text import local_time

LONGEST_NOTICE = timedelta(hours=1)


def _running() -> QuerySet[Job]:
    jobs = Job.objects.live().filter(is_dev=True, started_at__isnull=False).exclude(state=State.STOPPING)
    return jobs.exclude(backend="")


def enforce(now: datetime) -> None:
    lifetime = DevRule.current().lifetime
    notice = min(LONGEST_NOTICE, lifetime / 4)
    settled = _running().filter(expires_at__gt=now + notice, expires_at__lte=now + lifetime)
    for job_id in _running().exclude(pk__in=settled).values_list("pk", flat=True):
        # Under the row's lock, so that an extension at the last second is either refused or honoured.
        with transaction.atomic():
            _enforce_on(locked(job_id), now, lifetime, notice)


def _enforce_on(job: Job, now: datetime, lifetime: timedelta, notice: timedelta) -> None:
    # One that was started with `sky` may be older than we are, and must not end the moment it is found.
    begun_at = job.started_at if job.started_at and job.origin == Origin.SUBMITTED else now
    # A lifetime that an admin shortens counts from now.
    expires_at = min(job.expires_at or begun_at + lifetime, max(now, timezone.now()) + lifetime)
    if expires_at != job.expires_at:
        job.expires_at = expires_at
        job.save(update_fields=["expires_at"])
    if job.predates_platform:
        if expires_at <= now:
            body = "It predates the platform's rules, so it is not ended. Take it down if you are done."
            _notify(
                job, f"dev-overdue:{job.pk}", f"{job.name} has outlived a dev environment's lifetime", body
            )
    elif expires_at <= now:
        lifecycle.request_stop(job, StopReason.LIFETIME)
    elif expires_at <= now + notice:
        body = "Your dev environment is near the end of its lifetime. Extend it, or save your work."
        key = f"dev-expiring:{job.pk}:{expires_at.isoformat()}"
        _notify(job, key, f"{job.name} ends at {local_time(expires_at)}", body)


def _notify(job: Job, key: str, title: str, body: str) -> None:
    if job.user:
        path = job.get_absolute_url()
        notify(key=key, kind="job.expiring", to=[job.user], title=title, body=body, path=path, job_id=job.pk)


def start_afresh(job_id: int) -> None:
    """The next round gives it a whole lifetime, and its notice."""
    Job.objects.filter(pk=job_id, is_dev=True).update(expires_at=None)


def may_extend(user: User, job: Job) -> bool:
    return job.user_id == user.pk or is_admin(user)


def is_extensible(job: Job) -> bool:
    return job.is_dev and job.is_live and job.state != State.STOPPING and job.started_at is not None


@transaction.atomic
def extend(job_id: int, by: User) -> Job:
    """A whole lifetime from now. Extensions do not add up, so a forgotten environment still ends soon."""
    job = locked(job_id)
    require(may_extend(by, job), "Only its owner or an admin can extend a dev environment.")
    if not is_extensible(job):
        message = "Only a dev environment that is running can be extended."
        raise Refusal(Problem("not_extensible", message), 409)
    job.expires_at = timezone.now() + DevRule.current().lifetime
    job.save(update_fields=["expires_at"])
    lifecycle.note(job, f"Extended by {by} until {local_time(job.expires_at)}.")
    audit(by, "job.extend", str(job), expires_at=job.expires_at)
    return job
