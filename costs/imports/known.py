"""Which of a file's jobs are counted already."""

import json
from collections import defaultdict
from collections.abc import Sequence

from django.db import connection

from costs.imports.reading import PastJob
from gpuplatform.formats.csvfiles import Table
from jobs.backends import SKYPILOT
from jobs.lifecycle import duplicates
from jobs.lifecycle.duplicates import JobIdentity
from jobs.models import Job, Origin


def imported_before(jobs: Sequence[PastJob], table: Table) -> set[str]:
    """A known id with other rows is rejected: ignoring it would lose a change, and adding it count twice."""
    stored: dict[str, set[str]] = defaultdict(set)
    with connection.cursor() as cursor:
        # As JSON, since the driver takes longer over thousands of parameters than PostgreSQL does.
        cursor.execute(
            """SELECT origin_key, key FROM jobs_job job JOIN jobs_attempt ON job_id = job.id
               WHERE origin = %s AND origin_key <> ''
               AND origin_key = ANY(ARRAY(SELECT json_array_elements_text(%s)))""",
            [Origin.IMPORTED.value, json.dumps([job.job_id for job in jobs])],
        )
        for job_id, fingerprint in cursor.fetchall():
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


def followed_already(jobs: Sequence[PastJob]) -> set[str]:
    """Those that ran through SkyPilot while we watched. Each of ours stands for one of the file's."""
    if not jobs:
        return set()
    first, last = jobs[0].rows[0].start, jobs[-1].rows[0].start  # they come oldest first
    by_word: dict[str, list[JobIdentity]] = defaultdict(list)
    for ours in duplicates.identities(Job.objects.filter(backend=SKYPILOT), first, last):
        for word in {*ours.ids, ours.name}:
            by_word[word].append(ours)
    if not by_word:
        return set()
    found: set[str] = set()
    taken: set[JobIdentity] = set()
    for job in jobs:
        name, start = job.name or job.job_id, job.rows[0].start
        if candidates := by_word.get(job.job_id, []) + by_word.get(name, []):
            theirs = JobIdentity(frozenset([job.job_id]), name, job.user, start)
            if twin := next((s for s in candidates if s not in taken and s.is_same_job(theirs)), None):
                taken.add(twin)
                found.add(job.job_id)
    return found
