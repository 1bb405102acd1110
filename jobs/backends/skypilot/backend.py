from collections import defaultdict
from collections.abc import Generator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import chain

from django.conf import settings

from jobs.backends.base import Backend, BackendError, Description, Launch, LogBatch, Lookup, Observation, Ref
from jobs.backends.run_log import Cursor
from jobs.backends.skypilot import discovery, launching, listings
from jobs.backends.skypilot.attempts import AttemptCache, UsageInterval, intervals_of
from jobs.backends.skypilot.labels import labels_in_yaml, labels_of_clusters
from jobs.backends.skypilot.logs import CLUSTER_LOG_ENDED, cluster_log, managed_log
from jobs.backends.skypilot.observations import controller_is_done, observe_cluster, observe_managed
from jobs.backends.skypilot.server import Record, RequestFailed, Server, in_workspace_of
from jobs.states import State

SECONDS_FOR_EVENTS = 10
SECONDS_TO_REFUSE_A_STOP = 20


class SkyPilotBackend(Backend):
    """A ref's `remote_id` is a managed job's id, our own cluster's name, or a discovered interval's key."""

    label = "SkyPilot"
    launch_timeout = timedelta(minutes=2)
    poll_interval = timedelta(seconds=10)
    log_interval = timedelta(minutes=2)

    def __init__(self) -> None:
        self.server = Server(settings.SKYPILOT_API_SERVER_ENDPOINT, settings.SKYPILOT_SERVICE_ACCOUNT_TOKEN)
        self.attempts = AttemptCache(self.server)
        self._to_down: set[str] = set()  # the hashes of clusters that are set to take themselves down

    def launch(self, launch: Launch) -> str:
        return launching.send(self.server, launch)

    def find(self, refs: Sequence[Ref]) -> dict[str, Lookup]:
        return launching.find(self.server, refs) if refs else {}

    def observe(self, refs: Sequence[Ref]) -> dict[str, Observation]:
        clusters = [ref for ref in refs if ref.is_cluster]
        # Requests and jobs before history: whatever they show as over has its final intervals there.
        under_way = listings.launches_under_way(self.server) if clusters else []
        launches = {request.name for request in under_way if request.is_cluster}
        jobs = self._tasks([ref for ref in refs if not ref.is_cluster])
        intervals = self._intervals(jobs, clusters)
        present = self._present([ref.name for ref in clusters])
        known = self.attempts.of(chain.from_iterable(intervals.values()), SECONDS_FOR_EVENTS)

        others = [each for ref in clusters if not _launched_by_us(ref) for each in intervals[ref.name]]
        unlisted = {each.row["cluster_hash"] for each in others if each.is_open} - present.keys()
        replicas = listings.replicas_among(self.server, unlisted)

        labels = self._task_labels(jobs, intervals)
        observations = {
            name: observe_managed(tasks, intervals[name], known, labels.get(name, []))
            for name, tasks in jobs.items()
        }
        for ref in clusters:
            if found := intervals[ref.name]:
                # Only our own launch fails over; another interval of a discovered cluster is another job.
                is_launching = ref.name in launches and (
                    ref.request_id in {request.id for request in under_way}
                    or (found[-1].is_open and found[-1].row["status"] != "UP")
                    or (_launched_by_us(ref) and not known.get(found[-1].key))
                )
                observation = observe_cluster(found, known, present, is_launching)
                observation = replace(observation, is_replica=found[-1].row["cluster_hash"] in replicas)
                observations[ref.name] = self._with_launch_failure(ref, observation)
        return observations

    def _present(self, names: Sequence[str]) -> dict[str, Record]:
        """SkyPilot may clear `to_down` when it finds a cluster unhealthy, as one is while it goes down."""
        present = listings.present_clusters(self.server, names)
        for cluster_hash, row in present.items():
            if row.get("status") == "INIT" and cluster_hash in self._to_down:
                row["to_down"] = True
            elif row.get("to_down"):
                self._to_down.add(cluster_hash)
            else:
                self._to_down.discard(cluster_hash)
        return present

    def stop(self, ref: Ref) -> None:
        if ref.is_cluster:
            self._stop_cluster(ref)
        elif tasks := self._tasks([ref]).get(ref.name):
            if not controller_is_done(tasks):
                body = {"job_ids": [int(ref.remote_id)]} | in_workspace_of(tasks[0])
                self.server.submit("/jobs/cancel", body)
                return
            # A controller that failed can leave machines behind.
            for interval in self._intervals({ref.name: tasks}, [])[ref.name]:
                if interval.is_open:
                    self.server.submit("/down", _cluster_body(interval))

    def logs(self, ref: Ref, cursor: str, *, follow: bool) -> Generator[LogBatch, None, None]:
        if not ref.remote_id:
            return
        if not ref.is_cluster:
            yield from managed_log(self.server, ref, Cursor.parse(cursor), follow)
        elif Cursor.parse(cursor).task != CLUSTER_LOG_ENDED:
            interval = self._open_interval(ref)
            if interval and interval.row["status"] == "UP":
                yield from cluster_log(self.server, _cluster_body(interval), Cursor.parse(cursor), follow)

    def list_since(self, since: datetime) -> list[Ref]:
        return discovery.list_since(self.server, since)

    def describe(self, refs: Sequence[Ref]) -> dict[str, Description]:
        return discovery.describe(self.server, self.attempts, refs)

    def _tasks(self, refs: Sequence[Ref]) -> dict[str, list[Record]]:
        by_id = {int(ref.remote_id): ref for ref in refs if ref.remote_id}
        jobs = listings.managed_jobs(self.server, listings.JOB_FIELDS, wake=True, job_ids=list(by_id))
        listed = {ref: jobs[job_id] for job_id, ref in by_id.items() if job_id in jobs}
        return {ref.name: tasks for ref, tasks in listed.items() if listings.is_job_of(ref, tasks[0])}

    def _intervals(
        self, jobs: dict[str, list[Record]], clusters: Sequence[Ref]
    ) -> dict[str, list[UsageInterval]]:
        """By the name of the ref."""
        names = {listings.cluster_name_of(task): name for name, tasks in jobs.items() for task in tasks}
        ours = {ref.name for ref in clusters if _launched_by_us(ref)}
        keys = {ref.remote_id: ref.name for ref in clusters if not _launched_by_us(ref)}
        rows = listings.cluster_history(self.server, [*names, *ours], {key.split(":")[0] for key in keys})
        found = defaultdict(list)
        for interval in intervals_of(rows):
            name = interval.row["name"]
            if interval.key in keys:
                found[keys[interval.key]].append(interval)
            elif name in names:
                if listings.position_of(interval.row, jobs[names[name]]) is not None:
                    found[names[name]].append(interval)
            elif name in ours and interval.index == 0:
                found[name].append(interval)
        return found

    def _task_labels(
        self, jobs: dict[str, list[Record]], intervals: dict[str, list[UsageInterval]]
    ) -> dict[str, Sequence[Record | None]]:
        """Of the jobs with several tasks, by the name of the ref."""
        several = {name: tasks for name, tasks in jobs.items() if len(tasks) > 1}
        without_clusters = [
            tasks[0]["job_id"]
            for name, tasks in several.items()
            if not intervals[name] and any(task.get("start_at") for task in tasks)
        ]
        written = labels_in_yaml(self.server, without_clusters)
        return {
            name: written.get(tasks[0]["job_id"]) or labels_of_clusters(tasks, intervals[name])
            for name, tasks in several.items()
        }

    def _with_launch_failure(self, ref: Ref, observation: Observation) -> Observation:
        """Why a cluster's launch failed is known only to its request."""
        if observation.state in (State.FAILED, State.CANCELLED) and ref.request_id:
            try:
                self.server.result(ref.request_id, seconds=10)
            except RequestFailed as failure:
                if failure.kind == "Cancelled":
                    return replace(observation, state=State.CANCELLED, detail="The launch was cancelled.")
                return replace(observation, state=State.FAILED, detail=f"The launch failed: {failure}")
            except BackendError:
                pass  # the server has forgotten the request
        return observation

    def _open_interval(self, ref: Ref) -> UsageInterval | None:
        """People reuse clusters' names, so the name alone may mean somebody's next cluster."""
        intervals = self._intervals({}, [ref])[ref.name]
        return next((interval for interval in intervals if interval.is_open), None)

    def _stop_cluster(self, ref: Ref) -> None:
        if _launched_by_us(ref):
            # Between two tries of a failover there is no cluster to take down, only a request.
            under_way = listings.launches_under_way(self.server)
            ids = [request.id for request in under_way if request.is_cluster and request.name == ref.name]
            if ids:
                self.server.result(self.server.cancel(ids))
        interval = self._open_interval(ref)
        if interval and (_launched_by_us(ref) or not self._stop_keeping_disks(interval)):
            self.server.submit("/down", _cluster_body(interval))

    def _stop_keeping_disks(self, interval: UsageInterval) -> bool:
        """False where SkyPilot cannot do that, as on Kubernetes."""
        request_id = self.server.submit("/stop", _cluster_body(interval))
        # A refusal comes at once; a stop takes minutes, and is confirmed by an observation.
        with suppress(BackendError):
            try:
                self.server.result(request_id, SECONDS_TO_REFUSE_A_STOP)
            except RequestFailed as failure:
                return failure.kind != "NotSupportedError"
        return True


def _cluster_body(interval: UsageInterval) -> Record:
    return {"cluster_name": interval.row["name"]} | in_workspace_of(interval.row)


def _launched_by_us(cluster: Ref) -> bool:
    return cluster.remote_id in ("", cluster.name)
