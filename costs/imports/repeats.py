"""Which of a file's jobs are counted already."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from costs.imports.rates import Rates
from costs.imports.reading import PastAttempt, PastJob
from gpuplatform.core.problems import Problem
from jobs.backends import SKYPILOT
from jobs.lifecycle import duplicates
from jobs.lifecycle.duplicates import JobIdentity, plain_id
from jobs.models import Attempt, Job, Origin


class StoredJobs:
    """The jobs of earlier imports, a batch at a time."""

    def __init__(self, rates: Rates) -> None:
        self._rates = rates
        self._imported = Job.objects.filter(origin=Origin.IMPORTED).exclude(origin_key="")
        padded = self._imported.filter(origin_key__regex=r"^0[0-9]+$").values_list("origin_key", flat=True)
        self._padded_ids = {plain_id(job_id): job_id for job_id in padded}
        self._attempts: dict[str, list[Attempt]] = {}
        self._new_slurm_ids: set[str] = set()
        self.problems: list[Problem] = []

    def load(self, jobs: Sequence[PastJob]) -> None:
        keys = {key for job in jobs for key in self._keys(job)}
        attempts = Attempt.objects.filter(job__in=self._imported.filter(origin_key__in=keys))
        self._attempts = defaultdict(list)
        for attempt in attempts.select_related("job__cost_owner"):
            self._attempts[attempt.job.origin_key].append(attempt)

    def _keys(self, job: PastJob) -> list[str]:
        """The ids under which it may be stored, the likeliest first."""
        plain = plain_id(job.job_id)
        with_cluster = [_with_cluster(job)] if job.scope else []
        return [*with_cluster, job.job_id, plain, self._padded_ids.get(plain, plain)]

    def recognises(self, job: PastJob) -> bool:
        """Other rows under a known id are a problem: ignored, a change is lost, and added, it counts twice.

        A new job whose id another Slurm cluster has used gets its own cluster's name before it.
        """
        stored = next((self._attempts[key] for key in self._keys(job) if key in self._attempts), None)
        if stored and not _is_of_another_cluster(job, stored):
            self._check_rows(job, stored)
            return True
        if job.scope:
            if stored or job.job_id in self._new_slurm_ids:
                job.job_id = _with_cluster(job)
            self._new_slurm_ids.add(job.job_id)
        return False

    def _check_rows(self, job: PastJob, stored: list[Attempt]) -> None:
        fingerprints = {attempt.key for attempt in stored}
        by_times: dict[tuple[datetime, datetime | None], Attempt] = {
            (attempt.started_at, attempt.ended_at): attempt for attempt in stored
        }
        for row in job.rows:
            twin = by_times.get((row.start, row.end))
            if job.fingerprint(row) in fingerprints or (twin and self._says_the_same(job, row, twin)):
                continue
            import_id = stored[0].job.import_id
            message = (
                f"Job {job.job_id!r} was imported before, without this row or with other values. "
                f"Undo import {import_id} first; or remove the row and correct the job on its page; "
                "or, if it is more usage, give it a new job_id."
            )
            self.problems.append(Problem("bad_row", message, "job_id", row.line))

    def _says_the_same(self, job: PastJob, row: PastAttempt, attempt: Attempt) -> bool:
        """A spreadsheet or another export may spell the same row differently."""
        offer, stored = self._rates.offer(row.machines), attempt.job
        names = [
            (offer.provider, attempt.provider),
            (offer.placement.accelerator, attempt.accelerator),
            (job.user, stored.username),
            (job.cost_owner, stored.cost_owner.name if stored.cost_owner else ""),
        ]
        return (
            all(given.casefold() == known.casefold() for given, known in names)
            and (row.machines.gpus, row.machines.spot) == (attempt.gpus, attempt.spot)
            and row.usd_per_hour in (None, attempt.usd_per_hour)
        )


def _with_cluster(job: PastJob) -> str:
    return f"{job.scope.lower()}:{job.job_id}"[-300:]


def _is_of_another_cluster(job: PastJob, stored: list[Attempt]) -> bool:
    first = stored[0]
    if not job.scope or not first.provider or first.job.origin_key == _with_cluster(job):
        return False
    names = {first.provider.casefold(), first.cluster.casefold()}
    return job.scope.casefold() not in names and first.job.started_at != job.start


def known_from_skypilot(jobs: Sequence[PastJob]) -> set[int]:
    """The lines of those that ran through SkyPilot while we watched. Each of ours stands for one job."""
    if not jobs:
        return set()
    first, last = jobs[0].start, jobs[-1].start  # they come oldest first
    by_id_or_name: dict[str, list[JobIdentity]] = defaultdict(list)
    for ours in duplicates.identities(Job.objects.filter(backend=SKYPILOT), first, last):
        for key in {*ours.ids, ours.name}:
            by_id_or_name[key].append(ours)
    if not by_id_or_name:
        return set()
    found: set[int] = set()
    taken: set[JobIdentity] = set()
    for job in jobs:
        name = job.name or job.job_id
        theirs = JobIdentity(frozenset([job.job_id]), name, job.user, job.start)
        for ours in by_id_or_name.get(job.job_id, []) + by_id_or_name.get(name, []):
            if ours not in taken and ours.is_same_job(theirs):
                taken.add(ours)
                found.add(job.line)
                break
    return found
