"""Which of a file's jobs are counted already."""

from collections import defaultdict
from collections.abc import Sequence

from costs.imports.reading import PastJob
from gpuplatform.formats.csvfiles import Table
from jobs.backends import SKYPILOT
from jobs.lifecycle import duplicates
from jobs.lifecycle.duplicates import JobIdentity
from jobs.models import Job, Origin


def imported_before(jobs: Sequence[PastJob], table: Table) -> set[str]:
    """A known id with other rows is rejected: ignoring it would lose a change, and adding it count twice."""
    stored: dict[str, set[str]] = defaultdict(set)
    imported = Job.objects.filter(origin=Origin.IMPORTED).exclude(origin_key="")
    same_ids = imported.filter(origin_key__in=[job.job_id for job in jobs])
    for job_id, fingerprint in same_ids.values_list("origin_key", "attempts__key"):
        stored[job_id].add(fingerprint)
    for job in jobs:
        if known := stored.get(job.job_id):
            for row in job.rows:
                if job.fingerprint(row) not in known:
                    message = (
                        f"Job {job.job_id!r} was imported before, without this row or with other values. "
                        "Remove the row and correct the job on its page; or, if it is more usage, "
                        "give it a new job_id."
                    )
                    table.reject(row.line, "job_id", message)
    return set(stored)


def known_from_skypilot(jobs: Sequence[PastJob]) -> set[str]:
    """Those that ran through SkyPilot while we watched. Each of ours stands for one of the file's."""
    if not jobs:
        return set()
    first, last = jobs[0].start, jobs[-1].start  # they come oldest first
    by_id_or_name: dict[str, list[JobIdentity]] = defaultdict(list)
    for ours in duplicates.identities(Job.objects.filter(backend=SKYPILOT), first, last):
        for key in {*ours.ids, ours.name}:
            by_id_or_name[key].append(ours)
    if not by_id_or_name:
        return set()
    found: set[str] = set()
    taken: set[JobIdentity] = set()
    for job in jobs:
        name = job.name or job.job_id
        theirs = JobIdentity(frozenset([job.job_id]), name, job.user, job.start)
        for ours in by_id_or_name.get(job.job_id, []) + by_id_or_name.get(name, []):
            if ours not in taken and ours.is_same_job(theirs):
                taken.add(ours)
                found.add(job.job_id)
                break
    return found
