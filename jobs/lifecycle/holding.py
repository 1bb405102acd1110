"""A queued job that a policy refuses for now. It stays queued, and is checked again later or on release."""

from datetime import timedelta
from decimal import Decimal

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


def hold_together(jobs: QuerySet[Job], held_by: str, detail: str) -> None:
    until = timezone.now() + RECHECK_AFTER
    jobs.filter(state=State.QUEUED).update(held_by=held_by, detail=detail, leased_until=until)


def requote(remote_name: str, usd_per_hour: Decimal | None) -> None:
    """Keep the price at which a job is held, so that it is not released on an older one."""
    Job.objects.filter(remote_name=remote_name, state=State.QUEUED).update(quoted_usd_per_hour=usd_per_hour)


def explain_hold(jobs: QuerySet[Job], detail: str) -> None:
    jobs.filter(state=State.QUEUED).update(detail=detail)


def held_by(policy: str) -> QuerySet[Job]:
    return Job.objects.filter(state=State.QUEUED, held_by=policy)


def release(jobs: QuerySet[Job]) -> None:
    jobs.filter(state=State.QUEUED).update(held_by="", detail="", leased_until=None)
