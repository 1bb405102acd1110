"""A live job that nothing moves on any more. It is marked and people are told, but only an admin ends it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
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

NAMED_IN_A_MESSAGE = 10
ADVICE = "Nothing was ended, and whatever was billed still is. An admin can abandon a job that is gone."


def mark_stuck(jobs: QuerySet[Job], answered: bool) -> None:
    """For one backend's jobs, just after a poll, so that our own time off is not taken for its silence."""
    now = timezone.now()
    long_ago = now - STUCK_AFTER
    began_stopping = JobEvent.objects.filter(job=OuterRef("pk"), state=State.STOPPING, at__lt=long_ago)
    timed = jobs.filter(state__in=LIVE).annotate(
        heard_at=Coalesce("observed_at", "leased_until", "created_at"), stops_for_long=Exists(began_stopping)
    )
    suspects = timed.filter(~Q(stuck="") | Q(heard_at__lt=long_ago) | Q(state=State.STOPPING))
    changes: dict[str, list[Job]] = defaultdict(list)
    for job in suspects.order_by("pk"):
        stuck = _diagnosis(job, job.heard_at < long_ago, job.stops_for_long, answered)
        if stuck != job.stuck:
            changes[stuck].append(job)
    for stuck, changed in changes.items():
        _mark(changed, stuck, now)


def _diagnosis(job: Job, has_no_news: bool, stops_for_long: bool, answered: bool) -> str:
    if has_no_news and not answered:
        return job.stuck or Stuck.UNANSWERED  # an outage adds nothing to what was known
    if has_no_news:
        return Stuck.FORGOTTEN if job.remote_id else Stuck.UNCONFIRMED
    return Stuck.STOPPING if stops_for_long else ""


@transaction.atomic
def _mark(jobs: Sequence[Job], stuck: str, now: datetime) -> None:
    jobs = [job for job in jobs if locked(job.pk).is_live]
    Job.objects.filter(pk__in=[job.pk for job in jobs]).update(stuck=stuck)
    message = WHY_STUCK.get(stuck, "It is no longer stuck.")
    JobEvent.objects.bulk_create(JobEvent(job=job, message=message) for job in jobs)
    if not jobs or not stuck:
        return
    admins = list(User.objects.filter(role=Role.ADMIN))
    _tell("admins", admins, jobs, message, now)
    if stuck != Stuck.UNANSWERED:  # an outage is the admins' business
        for user in User.objects.filter(pk__in={job.user_id for job in jobs}).exclude(role=Role.ADMIN):
            _tell(str(user.pk), [user], [job for job in jobs if job.user_id == user.pk], message, now)


def _tell(audience: str, users: Iterable[User], jobs: Sequence[Job], why: str, now: datetime) -> None:
    """One message for all the jobs, as a lost database takes every live job with it."""
    if len(jobs) == 1:
        title, listing, path = f"{jobs[0].name} is stuck", "", jobs[0].get_absolute_url()
    else:
        title, path = f"{len(jobs):,} jobs are stuck", f"{reverse('jobs:list')}?state=stuck"
        names = ", ".join(job.name for job in jobs[:NAMED_IN_A_MESSAGE])
        listing = f"For each of {names}{' and others' if len(jobs) > NAMED_IN_A_MESSAGE else ''}: "
    key = f"job-stuck:{audience}:{jobs[0].pk}:{now.isoformat()}"
    body = f"{listing}{why} {ADVICE}"
    job_id = jobs[0].pk if len(jobs) == 1 else None
    notify(key=key, kind="job.stuck", to=users, title=title, body=body, path=path, job_id=job_id)
