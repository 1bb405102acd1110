"""A job can reach us twice, from SkyPilot and in a file, or come again after retention removed it.

Its cost is in the totals already, so import and discovery both ask here first.
"""

from collections.abc import Iterable
from datetime import datetime, timedelta
from hashlib import sha256
from typing import NamedTuple
from uuid import UUID

from django.db.models import Max, QuerySet

from jobs.backends import SKYPILOT
from jobs.models import Job, Origin, RemovedJob

# A file may count a job from its submission or its `run`, and we count from when it held machines.
TOLERANCE = timedelta(minutes=10)


class JobIdentity(NamedTuple):
    ids: frozenset[str]
    name: str
    username: str
    started_at: datetime

    def is_same_job(self, other: "JobIdentity") -> bool:
        users = {self.username.casefold(), other.username.casefold()} - {""}
        alike = bool(self.ids & other.ids) or (self.name == other.name and len(users) <= 1)
        return alike and abs(self.started_at - other.started_at) <= TOLERANCE


def identities(jobs: QuerySet[Job], first: datetime, last: datetime) -> list[JobIdentity]:
    """Of these jobs, those that could be one that started between the two times."""
    near = jobs.filter(started_at__range=(first - TOLERANCE, last + TOLERANCE))
    rows = near.exclude(ended_at__lt=first - TOLERANCE).values_list(
        "origin", "origin_key", "remote_id", "remote_name", "name", "username", "started_at"
    )
    return [
        JobIdentity(
            frozenset([key] if origin == Origin.IMPORTED else [remote_id, remote_name]), name, user, at
        )
        for origin, key, remote_id, remote_name, name, user, at in rows
        if at
    ]


def was_imported(job: Job, started_at: datetime, ended_at: datetime) -> bool:
    """For an ended job that discovery has just found."""
    found = JobIdentity(frozenset([job.remote_id, job.remote_name]), job.name, job.username, started_at)
    imported = Job.objects.filter(
        origin=Origin.IMPORTED, ended_at__range=(started_at - TOLERANCE, ended_at + TOLERANCE)
    )
    return any(map(found.is_same_job, identities(imported, started_at, started_at)))


def digest(job_id: str) -> UUID:
    return UUID(bytes=sha256(job_id.encode()).digest()[:16])


def remember_removed(jobs: QuerySet[Job]) -> None:
    rows = jobs.values_list("origin", "origin_key", "backend", "remote_id", "ended_at")
    RemovedJob.objects.bulk_create(
        RemovedJob(digest=digest(key if imported else remote_id), imported=imported, ended_at=ended_at)
        for origin, key, backend, remote_id, ended_at in rows
        if ended_at and ((imported := origin == Origin.IMPORTED) or backend == SKYPILOT)
    )


def removed_among(ends: Iterable[tuple[str, datetime]]) -> set[str]:
    """Which of these ids, each with its job's end, retention has removed."""
    if not RemovedJob.objects.exists():
        return set()
    asked = {digest(job_id): (job_id, ended_at) for job_id, ended_at in ends}
    return {
        asked[removed.digest][0]
        for removed in RemovedJob.objects.filter(digest__in=asked)
        if removed.imported or abs(removed.ended_at - asked[removed.digest][1]) <= TOLERANCE
    }


def after_the_removed(cutoff: datetime) -> datetime:
    """How far back discovery may look."""
    last = RemovedJob.objects.aggregate(last=Max("ended_at"))["last"]
    return max(cutoff, last + timedelta(seconds=1)) if last else cutoff
