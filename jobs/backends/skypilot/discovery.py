"""Everything that runs or ran on the server, whoever started it."""

import re
from collections.abc import Sequence
from datetime import datetime

from django.utils import timezone
from sky.utils.common import JOB_CONTROLLER_PREFIX, SKY_SERVE_CONTROLLER_PREFIX

from gpuplatform.core.bulk import batches
from jobs.backends.base import Description, Ref
from jobs.backends.skypilot import listings
from jobs.backends.skypilot.attempts import AttemptCache, from_timestamp, intervals_of
from jobs.backends.skypilot.labels import labels_as_written
from jobs.backends.skypilot.machines import listed_placement_of, placement_of, resources_of
from jobs.backends.skypilot.observations import has_ended
from jobs.backends.skypilot.server import Server

FIELDS = ["job_id", "task_id", "job_name", "task_name", "status", "end_at", "user_name"]
CONTROLLERS = (JOB_CONTROLLER_PREFIX, SKY_SERVE_CONTROLLER_PREFIX)
ROWS_PER_CALL = 2000


def list_since(server: Server, since: datetime) -> list[Ref]:
    """Oldest first among the jobs, and among the clusters."""
    days = (timezone.now() - since).days + 1
    # Clusters before jobs: each cluster that belongs to a job then has its job in the second list.
    summaries = server.call("/cost_report", days=days, dashboard_summary_response=True)
    jobs = listings.managed_jobs(server, FIELDS, wake=False, submitted_after=since.timestamp())
    # A job's clusters end in its id, which finds jobs that were submitted earlier and ran since.
    endings = (re.search(r"-(\d{1,9})$", row["name"]) for row in summaries)
    older = sorted({int(ending[1]) for ending in endings if ending} - jobs.keys())
    for some_ids in batches(older, ROWS_PER_CALL):
        jobs |= listings.managed_jobs(server, FIELDS, wake=False, job_ids=some_ids)

    refs = []
    for job_id, tasks in sorted(jobs.items()):
        if any(not has_ended(task) or (task.get("end_at") or 0) >= since.timestamp() for task in tasks):
            username = tasks[0].get("user_name") or ""
            refs.append(Ref(listings.unique_name_of(tasks[0]), remote_id=str(job_id), username=username))
    of_jobs = {listings.cluster_name_of(task): task for tasks in jobs.values() for task in tasks}
    hashes = [
        row["cluster_hash"]
        for row in reversed(summaries)
        if not row["name"].startswith(CONTROLLERS)
        and (row["name"] not in of_jobs or listings.launched_after_task(row, of_jobs[row["name"]]))
    ]
    for some_hashes in batches(hashes, ROWS_PER_CALL):
        for interval in intervals_of(listings.cluster_history(server, hashes=some_hashes)):
            if interval.closed_at is None or interval.closed_at >= since.timestamp():
                name, username = interval.row["name"], interval.row["user_name"] or ""
                refs.append(Ref(name, is_cluster=True, remote_id=interval.key, username=username))
    return refs


def describe(server: Server, attempts: AttemptCache, refs: Sequence[Ref]) -> dict[str, Description]:
    by_id = {int(ref.remote_id): ref for ref in refs if not ref.is_cluster}
    by_key = {ref.remote_id: ref for ref in refs if ref.is_cluster}
    fields = [*FIELDS, "submitted_at", "priority", "resources", "user_yaml"]
    jobs = listings.managed_jobs(server, fields, wake=False, job_ids=list(by_id))
    names = [listings.cluster_name_of(tasks[0]) for tasks in jobs.values()]
    rows = listings.cluster_history(server, names, {key.split(":")[0] for key in by_key})

    descriptions = {}
    for job_id, tasks in jobs.items():
        task = tasks[0]
        # The history has a job only once it has asked for machines.
        name = listings.cluster_name_of(task)
        own = [row for row in rows if row["name"] == name and not listings.launched_after_task(row, task)]
        row = own[-1] if own else None
        labels = resources_of(row).get("labels") if row else None
        descriptions[by_id[job_id].name] = Description(
            task["job_name"],
            from_timestamp(task["submitted_at"]) if task.get("submitted_at") else timezone.now(),
            labels or labels_as_written(tasks)[0],
            placement_of(row) if row else listed_placement_of(task),
            task.get("priority") or 0,
        )
    for interval in intervals_of(rows):
        ref = by_key.get(interval.key)
        if ref and not attempts.has_unknown_end(interval):
            labels = resources_of(interval.row).get("labels") or {}
            priority = interval.row["priority"] or 0
            descriptions[ref.name] = Description(
                ref.name, from_timestamp(interval.requested_at), labels, placement_of(interval.row), priority
            )
    return descriptions
