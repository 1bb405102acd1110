"""A queued job that a policy refuses for now. It stays queued, and is checked again later or on release."""

from datetime import timedelta

from django.db.models import QuerySet
from django.utils import timezone

from jobs.models import Job
from jobs.states import State

RECHECK_AFTER = timedelta(minutes=15)
RECHECK_ERROR_AFTER = timedelta(seconds=30)  # A policy may raise only because its own source is briefly away.


def hold(job: Job, policy: str, reason: str, is_error: bool = False) -> None:
    Job.objects.filter(pk=job.pk, state=State.QUEUED).update(
        held_by=policy,
        detail=f"Held by the {policy} policy. {reason}",
        leased_until=timezone.now() + (RECHECK_ERROR_AFTER if is_error else RECHECK_AFTER),
    )


def held_by(policy: str) -> QuerySet[Job]:
    return Job.objects.filter(state=State.QUEUED, held_by=policy)


def release(jobs: QuerySet[Job]) -> None:
    jobs.filter(state=State.QUEUED).update(held_by="", detail="", leased_until=None)
