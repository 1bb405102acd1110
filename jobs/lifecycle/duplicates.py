"""A job can reach us twice, from SkyPilot and in a file, or come again after retention removed it.

Its cost is in the totals already, so import and discovery both ask here first.
"""

from collections.abc import Iterable
from datetime import datetime, timedelta
from hashlib import sha256
from typing import NamedTuple
from uuid import UUID

from django.db.models import Max, QuerySet
from django.utils import timezone

from jobs.backends import SKYPILOT
from jobs.backends.base import Observation
from jobs.models import DiscoveryCursor, Job, Origin, RemovedJob
from jobs.states import ENDED

# A file may count a job from its submission or its `run`, and we count from when it held machines.
TOLERANCE = timedelta(minutes=10)
# Two files may give one job's end in different zones. Further apart, an id was used again.
_ANY_TIME_ZONE = timedelta(hours=26)
_IDENTITY_FIELDS = ("origin", "origin_key", "remote_id", "remote_name", "name", "username", "started_at")


class JobIdentity(NamedTuple):
    ids: frozenset[str]
    name: str
    username: str
    started_at: datetime

    def is_same_job(self, other: "JobIdentity") -> bool:
        # An unknown user matches any other.
        users = {self.username.casefold(), other.username.casefold()} - {""}
        alike = bool(self.ids & other.ids) or (self.name == other.name and len(users) <= 1)
        return alike and abs(self.started_at - other.started_at) <= TOLERANCE


def identities(jobs: QuerySet[Job], first: datetime, last: datetime) -> list[JobIdentity]:
    """Of these jobs, those that could be one that started between the two times."""
    near = jobs.filter(started_at__range=(first - TOLERANCE, last + TOLERANCE))
    near = near.exclude(ended_at__lt=first - TOLERANCE)
    return [_identity(job, job.started_at) for job in near.only(*_IDENTITY_FIELDS) if job.started_at]


def _identity(job: Job, started_at: datetime) -> JobIdentity:
    ids = [job.origin_key] if job.origin == Origin.IMPORTED else [job.remote_id, job.remote_name]
    return JobIdentity(frozenset(ids), job.name, job.username, started_at)


def is_counted_already(job: Job, observation: Observation) -> bool:
    """For a job that discovery has just found."""
    return _was_removed(job) or _was_imported(job, observation)


def _was_removed(job: Job) -> bool:
    """SkyPilot may list an abandoned job for ever, so its trace is marked to outlast retention."""
    digests = [digest(job.remote_id), digest(job.remote_name)]  # A cluster of ours has its name as its id.
    # A server that lost its database uses ids again, but only for jobs that began after ours ended.
    traces = RemovedJob.objects.filter(digest__in=digests, imported=False, ended_at__gte=job.created_at)
    return traces.update(still_listed=True) > 0


def _was_imported(job: Job, observation: Observation) -> bool:
    """A file holds only jobs that have ended."""
    if observation.state not in ENDED or not observation.attempts:
        return False
    started_at = min(attempt.started_at for attempt in observation.attempts)
    ended_at = observation.ended_at or timezone.now()
    found = _identity(job, started_at)
    imported = Job.objects.filter(
        origin=Origin.IMPORTED, ended_at__range=(started_at - TOLERANCE, ended_at + TOLERANCE)
    )
    return any(map(found.is_same_job, identities(imported, started_at, started_at)))


def plain_id(job_id: str) -> str:
    """A spreadsheet saves the id 00741 as 741."""
    return (job_id.lstrip("0") or "0") if job_id.isdigit() else job_id


def digest(job_id: str) -> UUID:
    return UUID(bytes=sha256(job_id.encode()).digest()[:16])


def remember_removed(jobs: QuerySet[Job]) -> None:
    removed = []
    for job in jobs.only("origin", "origin_key", "backend", "remote_id", "ended_at", "import_id"):
        imported = job.origin == Origin.IMPORTED
        if job.ended_at and (imported or job.backend == SKYPILOT):
            job_id = plain_id(job.origin_key) if imported else job.remote_id
            removed.append(
                RemovedJob(
                    digest=digest(job_id), imported=imported, import_id=job.import_id, ended_at=job.ended_at
                )
            )
    RemovedJob.objects.bulk_create(removed)


def removed_among(ends: Iterable[tuple[str, datetime]]) -> set[str]:
    """Which of these ids, each with its job's end, retention has removed."""
    if not RemovedJob.objects.exists():
        return set()
    asked = {
        digest(spelling): (job_id, ended_at)
        for job_id, ended_at in ends
        for spelling in (job_id, plain_id(job_id))
    }
    found = set()
    for removed in RemovedJob.objects.filter(digest__in=asked):
        job_id, ended_at = asked[removed.digest]
        if abs(removed.ended_at - ended_at) <= (_ANY_TIME_ZONE if removed.imported else TOLERANCE):
            found.add(job_id)
    return found


def forget_import(import_id: int) -> None:
    """Its jobs count no longer, so they may come again: in a file, or from SkyPilot's history."""
    RemovedJob.objects.filter(import_id=import_id).delete()
    DiscoveryCursor.objects.update(caught_up_at=None)


def earliest_discoverable(cutoff: datetime) -> datetime:
    """Discovery looks no further back than the last job that retention removed."""
    last = RemovedJob.objects.aggregate(last=Max("ended_at"))["last"]
    return max(cutoff, last + timedelta(seconds=1)) if last else cutoff
