"""A live job that nothing moves on any more. It is marked and people are told, but only an admin ends it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Coalesce
from django.urls import reverse
from django.utils import timezone

from gpuplatform.accounts.models import Role, User
from gpuplatform.notifications.outbox import notify
from jobs.lifecycle.transition import locked
from jobs.models import Job, JobEvent
from jobs.states import LIVE, STUCK_AFTER, State, Stuck
from jobs.status_text import WHY_STUCK

MAX_NAMES_IN_MESSAGE = 10
ADVICE = "Nothing was ended, and whatever was billed still is. An admin can abandon a job that is gone."


def mark_stuck(jobs: QuerySet[Job], answered: bool, slow_to_leave: Collection[int] = ()) -> None:
    """For one backend's jobs, just after a poll, so that our own downtime is not taken for its silence.

    `slow_to_leave` are those whose launch was cancelled long ago for a move, and has not ended.
    """
    now = timezone.now()
    long_ago = now - STUCK_AFTER
    began_stopping = JobEvent.objects.filter(job=OuterRef("pk"), state=State.STOPPING, at__lt=long_ago)
    live = jobs.filter(state__in=LIVE).annotate(
        last_contact=Coalesce("observed_at", "leased_until", "created_at"),
        stop_is_overdue=Exists(began_stopping),
    )
    is_ending = Q(state=State.STOPPING) | Q(pk__in=slow_to_leave)
    suspects = live.filter(~Q(stuck="") | Q(last_contact__lt=long_ago) | is_ending)
    changes: dict[str, list[Job]] = defaultdict(list)
    for job in suspects.order_by("pk"):
        stop_is_overdue = job.stop_is_overdue or job.pk in slow_to_leave
        stuck = _why_stuck(job, job.last_contact < long_ago, stop_is_overdue, answered)
        if stuck != job.stuck:
            changes[stuck].append(job)
    for stuck, changed in changes.items():
        _mark(changed, stuck, now)


def _why_stuck(job: Job, is_silent: bool, stop_is_overdue: bool, answered: bool) -> str:
    if is_silent and not answered:
        return job.stuck or Stuck.UNANSWERED  # an outage adds nothing to what was known
    if is_silent:
        return Stuck.FORGOTTEN if job.remote_id else Stuck.UNCONFIRMED
    return Stuck.STOPPING if stop_is_overdue else ""


@transaction.atomic
def _mark(jobs: Sequence[Job], stuck: str, now: datetime) -> None:
    jobs = [job for job in jobs if locked(job.pk).is_live]
    Job.objects.filter(pk__in=[job.pk for job in jobs]).update(stuck=stuck)
    message = WHY_STUCK.get(stuck, "It is no longer stuck.")
    JobEvent.objects.bulk_create(JobEvent(job=job, message=message) for job in jobs)
    if not jobs or not stuck:
        return
    admins = list(User.objects.filter(role=Role.ADMIN))
    _notify("admins", admins, jobs, message, now)
    if stuck != Stuck.UNANSWERED:  # an outage is the admins' business
        for user in User.objects.filter(pk__in={job.user_id for job in jobs}).exclude(role=Role.ADMIN):
            _notify(str(user.pk), [user], [job for job in jobs if job.user_id == user.pk], message, now)


def _notify(audience: str, users: Iterable[User], jobs: Sequence[Job], why: str, now: datetime) -> None:
    """One message for all the jobs, as a lost database takes every live job with it."""
    if len(jobs) == 1:
        title, listing, path = f"{jobs[0].name} is stuck", "", jobs[0].get_absolute_url()
    else:
        title, path = f"{len(jobs):,} jobs are stuck", f"{reverse('jobs:list')}?state=stuck"
        names = ", ".join(job.name for job in jobs[:MAX_NAMES_IN_MESSAGE])
        others = " and others" if len(jobs) > MAX_NAMES_IN_MESSAGE else ""
        listing = f"For each of {names}{others}: "
    key = f"job-stuck:{audience}:{jobs[0].pk}:{now.isoformat()}"
    body = f"{listing}{why} {ADVICE}"
    job_id = jobs[0].pk if len(jobs) == 1 else None
    notify(key=key, kind="job.stuck", to=users, title=title, body=body, path=path, job_id=job_id)
