"""The server's lists: requests, managed jobs, and the history of clusters. Each is one call."""

import json
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from sky.jobs.utils import generate_managed_job_cluster_name

from jobs.backends.base import Ref
from jobs.backends.skypilot.server import Record, RequestFailed, Server

ALL_DAYS = 15_000
JOB_FIELDS = [
    "job_id", "task_id", "job_name", "task_name", "status", "schedule_state", "details", "failure_reason",
    "submitted_at", "start_at", "end_at", "recovery_count", "is_primary_in_job_group", "pool",
    "cluster_name_on_cloud", "cloud", "region", "zone", "resources", "cluster_resources_full", "workspace",
]  # fmt: skip


@dataclass(frozen=True)
class LaunchRequest:
    id: str
    name: str  # of the cluster or the managed job
    is_cluster: bool


def launches_under_way(server: Server) -> list[LaunchRequest]:
    # Without `user_id`, a protected server takes every request for another user's.
    fields = ["request_id", "name", "status", "cluster_name", "request_body", "user_id"]
    requests = server.get("/api/status", fields=fields)
    launches = []
    for request in requests:
        if request["name"] == "sky.launch":
            launches.append(LaunchRequest(request["request_id"], request["cluster_name"], True))
        elif request["name"] == "sky.jobs.launch":
            # A protected server hides the bodies of other users' requests, and shows ours.
            body = json.loads(request["request_body"]) or {}
            launches.append(LaunchRequest(request["request_id"], body.get("name") or "", False))
    return launches


def managed_jobs(server: Server, fields: list[str], *, wake: bool, **filters: Any) -> dict[int, list[Record]]:
    """Each job's tasks, in their order.

    A jobs controller on a machine of its own stops when it has no work, and then lists nothing unless woken.
    """
    if filters.get("job_ids") == []:
        return {}
    try:
        try:
            reply = server.call("/jobs/queue/v2", all_users=True, fields=fields, **filters)
        except RequestFailed as failure:
            if failure.kind != "ClusterNotUpError":
                raise
            if not wake:
                return {}
            # Not a `call`: cancelled for being slow, it would leave the controller half started.
            waking = {"all_users": True, "fields": fields, "refresh": True, **filters}
            reply = server.result(server.submit("/jobs/queue/v2", waking))
    except RequestFailed as failure:
        if failure.kind == "ClusterDoesNotExist":  # no managed job has ever run
            return {}
        raise
    jobs = defaultdict(list)
    for task in sorted(reply["jobs"], key=lambda task: task["task_id"]):
        jobs[task["job_id"]].append(task)
    return dict(jobs)


def cluster_name_of(task: Record) -> str:
    """Every attempt of a managed job's task is a new cluster of this name."""
    return str(generate_managed_job_cluster_name(task["task_name"], task["job_id"]))


def launched_after_task(row: Record, task: Record) -> bool:
    """Once a task has ended, a cluster that gets the name of its clusters is somebody's own."""
    return bool(task.get("end_at") and (row["launched_at"] or 0) > task["end_at"])


def position_of(row: Record, tasks: Sequence[Record]) -> int | None:
    """Which of a job's tasks had this cluster. The stages a_b and a-b share a cluster name."""
    for position, task in enumerate(tasks):
        if cluster_name_of(task) == row["name"] and not launched_after_task(row, task):
            return position
    return None


def cluster_history(
    server: Server, names: Collection[str] = (), hashes: Collection[str] = ()
) -> list[Record]:
    """A row for each cluster that ever had one of these names or hashes, oldest first."""
    if not names and not hashes:
        return []
    rows = server.call("/cost_report", days=ALL_DAYS, cluster_names=list(names), cluster_hashes=list(hashes))
    return sorted(rows, key=lambda row: (row["launched_at"] or 0, row["status"] is not None))


def present_clusters(server: Server, names: Collection[str]) -> dict[str, Record]:
    """By hash. Managed jobs' clusters, replicas and pool workers are never among them."""
    if not names:
        return {}
    rows = server.call("/status", cluster_names=list(names), include_credentials=False, include_handle=False)
    return {row["cluster_hash"]: row for row in rows}


def replicas_among(server: Server, hashes: Collection[str]) -> set[str]:
    """Those of these clusters that a service or a pool has started."""
    if not hashes:
        return set()
    rows = server.call(
        "/cost_report", days=ALL_DAYS, cluster_hashes=list(hashes), exclude_managed_clusters=True
    )
    return set(hashes) - {row["cluster_hash"] for row in rows}


def unique_name_of(job: Record) -> str:
    """A ref's name for a managed job that we did not launch: people give many jobs one name."""
    return f"{job['job_name'][:150]}@{job['job_id']}"


def is_job_of(ref: Ref, job: Record) -> bool:
    """A server that lost its database counts from 1 again, so the name must match as well as the id."""
    return ref.name in (job["job_name"], unique_name_of(job))
