"""Sends a launch once, and finds out what became of it."""

from collections import defaultdict
from collections.abc import Sequence

import yaml
from django.utils import timezone

from jobs.backends.base import BackendError, Launch, LaunchRefused, Lookup, NotSent, Presence, Ref
from jobs.backends.skypilot import listings
from jobs.backends.skypilot.server import Record, Rejected, RequestFailed, Server, in_workspace_of
from jobs.backends.skypilot.uploads import pack

# Nothing is sent this close to `send_by`, so that the server has recorded it before anyone looks for it.
MARGIN_SECONDS = 30
NEWEST_JOBS = 500
FIELDS = ["job_id", "task_id", "job_name", "task_name", "status", "schedule_state", "workspace"]


def send(server: Server, launch: Launch) -> str:
    def seconds_left() -> float:
        return (launch.send_by - timezone.now()).total_seconds() - MARGIN_SECONDS

    ref = launch.ref
    task, archive = pack(launch.task)
    body: Record = {"task": yaml.safe_dump(task, sort_keys=False)}
    body |= in_workspace_of({"workspace": launch.workspace})
    if archive:
        try:
            body["file_mounts_blob_id"] = server.upload(archive, ref.username, seconds_left())
        except BackendError as error:
            if isinstance(error, Rejected) and error.status == 413:
                raise LaunchRefused("The attached files are too large for the SkyPilot server.") from error
            raise NotSent(str(error)) from error
    path, name_key = ("/launch", "cluster_name") if ref.is_cluster else ("/jobs/launch", "name")
    try:
        return server.submit(path, body | {name_key: ref.name}, ref.username, seconds_left())
    except Rejected as rejection:
        if rejection.status in (413, 422):
            raise LaunchRefused(str(rejection)) from rejection
        if rejection.status < 500:
            raise NotSent(str(rejection)) from rejection
        raise


def find(server: Server, refs: Sequence[Ref]) -> dict[str, Lookup]:
    # Requests before jobs: one that finishes between the two lists then shows in the second.
    under_way = {request.name for request in listings.launches_under_way(server)}
    history = listings.cluster_history(server, [ref.name for ref in refs if ref.is_cluster])
    clusters = {row["name"] for row in history}
    jobs = _jobs_named(server, {ref.name for ref in refs if not ref.is_cluster} - under_way)
    lookups = {}
    for ref in refs:
        if ref.is_cluster and ref.name in clusters:
            lookups[ref.name] = Lookup(Presence.FOUND, ref.name)
        elif ref.name in under_way:
            lookups[ref.name] = Lookup(Presence.PENDING)
        else:
            lookups[ref.name] = _resolve_finished_request(server, ref, jobs.get(ref.name, []))
    return lookups


def _jobs_named(server: Server, names: set[str]) -> dict[str, list[Record]]:
    if not names:
        return {}
    if len(names) == 1:
        listed = listings.managed_jobs(server, FIELDS, wake=True, name_match=next(iter(names)))
    else:
        newest = {"limit": NEWEST_JOBS, "sort_by": "job_id", "sort_order": "desc"}
        listed = listings.managed_jobs(server, FIELDS, wake=True, **newest)
        if len(listed) >= NEWEST_JOBS and names - {tasks[0]["job_name"] for tasks in listed.values()}:
            listed = listings.managed_jobs(server, FIELDS, wake=True)
    by_name = defaultdict(list)
    for job_id in sorted(listed):
        first_task = listed[job_id][0]
        by_name[first_task["job_name"]].append(first_task)
    return {name: by_name[name] for name in names}


def _resolve_finished_request(server: Server, ref: Ref, jobs: list[Record]) -> Lookup:
    """Decide on a launch whose request is over, or unknown to the server."""
    # A request first records its job as INACTIVE, and then hands it to the controller.
    for job in jobs:
        if job["schedule_state"] != "INACTIVE":
            return Lookup(Presence.FOUND, str(job["job_id"]))
    refusal = None
    try:
        if ref.request_id:
            remote_id = server.result(ref.request_id, seconds=10)["job_id"]
            remote_id = remote_id[0] if isinstance(remote_id, list) else remote_id
            return Lookup(Presence.FOUND, ref.name if ref.is_cluster else str(remote_id))
    except RequestFailed as failure:
        if failure.kind != "RequestInterruptedError":
            refusal = Lookup(Presence.REFUSED, detail=f"SkyPilot refused the job: {failure}")
    except BackendError as error:
        # The server forgets its requests when it restarts.
        if not (isinstance(error, Rejected) and error.status == 404):
            return Lookup(Presence.UNCLEAR, detail=str(error))
    never_started = [job["job_id"] for job in jobs if job["status"] != "CANCELLED"]
    if never_started:
        if _is_being_taken(server, ref.name):
            return Lookup(Presence.PENDING)
        server.submit("/jobs/cancel", {"job_ids": never_started} | in_workspace_of(jobs[-1]))
        return Lookup(Presence.UNCLEAR, detail="SkyPilot was interrupted while it took the job.")
    return refusal or Lookup(Presence.ABSENT)


def _is_being_taken(server: Server, name: str) -> bool:
    """A launch that was sent after the requests were listed looks just like an interrupted one."""
    if any(request.name == name for request in listings.launches_under_way(server)):
        return True
    return any(job["schedule_state"] != "INACTIVE" for job in _jobs_named(server, {name})[name])
