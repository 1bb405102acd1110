from collections import defaultdict
from collections.abc import Generator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta

from django.conf import settings

from jobs.backends.base import Backend, BackendError, Description, Launch, LogBatch, Lookup, Observation, Ref
from jobs.backends.skypilot import launching, listings, survey
from jobs.backends.skypilot.attempts import Attempts, UsageInterval, stretches_of
from jobs.backends.skypilot.logs import CLUSTER_LOG_END, Cursor, cluster_log, managed_log
from jobs.backends.skypilot.observations import is_left_by_controller, observe_cluster, observe_managed
from jobs.backends.skypilot.server import Record, RequestFailed, Server, in_workspace_of
from jobs.states import State

SECONDS_FOR_EVENTS = 10
SECONDS_TO_REFUSE_A_STOP = 20


class SkyPilotBackend(Backend):
    """A ref's `remote_id` is a managed job's id, our own cluster's name, or a discovered stretch's key."""

    label = "SkyPilot"
    launch_timeout = timedelta(minutes=2)
    poll_interval = timedelta(seconds=10)
    log_interval = timedelta(minutes=2)

    def __init__(self) -> None:
        self.server = Server(settings.SKYPILOT_API_SERVER_ENDPOINT, settings.SKYPILOT_SERVICE_ACCOUNT_TOKEN)
        self.attempts = Attempts(self.server)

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
        stretches = self._stretches(jobs, clusters)
        present = listings.present_clusters(self.server, [ref.name for ref in clusters])
        known = self.attempts.of([s for found in stretches.values() for s in found], SECONDS_FOR_EVENTS)

        observations = {name: observe_managed(tasks, stretches[name], known) for name, tasks in jobs.items()}
        for ref in clusters:
            if found := stretches[ref.name]:
                # Only our own launch fails over; another stretch of a discovered cluster is another job.
                is_launching = ref.name in launches and (
                    ref.request_id in {request.id for request in under_way}
                    or (found[-1].is_open and found[-1].row["status"] != "UP")
                    or (_is_ours(ref) and not known.get(found[-1].key))
                )
                observation = observe_cluster(found, known, present, is_launching)
                observations[ref.name] = self._explained(ref, observation)
        return observations

    def stop(self, ref: Ref) -> None:
        if ref.is_cluster:
            self._stop_cluster(ref)
        elif tasks := self._tasks([ref]).get(ref.name):
            if not is_left_by_controller(tasks):
                self.server.submit(
                    "/jobs/cancel", {"job_ids": [int(ref.remote_id)]} | in_workspace_of(tasks[0])
                )
                return
            # A controller that failed can leave machines behind.
            for stretch in self._stretches({ref.name: tasks}, [])[ref.name]:
                if stretch.is_open:
                    self.server.submit("/down", _addressed(stretch))

    def logs(self, ref: Ref, cursor: str, *, follow: bool) -> Generator[LogBatch, None, None]:
        if not ref.remote_id:
            return
        if not ref.is_cluster:
            yield from managed_log(self.server, ref, Cursor.parse(cursor), follow)
        elif cursor != str(CLUSTER_LOG_END):
            stretch = self._open_stretch(ref)
            if stretch and stretch.row["status"] == "UP":
                yield from cluster_log(self.server, _addressed(stretch), Cursor.parse(cursor), follow)

    def survey(self, since: datetime) -> list[Ref]:
        return survey.everything_since(self.server, since)

    def describe(self, refs: Sequence[Ref]) -> dict[str, Description]:
        return survey.describe(self.server, self.attempts, refs)

    def _tasks(self, refs: Sequence[Ref]) -> dict[str, list[Record]]:
        by_id = {int(ref.remote_id): ref for ref in refs if ref.remote_id}
        jobs = listings.managed_jobs(self.server, listings.JOB_FIELDS, wake=True, job_ids=list(by_id))
        return {
            ref.name: tasks
            for job_id, ref in by_id.items()
            if (tasks := jobs.get(job_id)) and listings.is_job_of(ref, tasks[0])
        }

    def _stretches(
        self, jobs: dict[str, list[Record]], clusters: Sequence[Ref]
    ) -> dict[str, list[UsageInterval]]:
        """By the name of the ref."""
        names = {
            listings.cluster_name_of(task): (name, task) for name, tasks in jobs.items() for task in tasks
        }
        ours = {ref.name for ref in clusters if _is_ours(ref)}
        keys = {ref.remote_id: ref.name for ref in clusters if not _is_ours(ref)}
        rows = listings.cluster_history(self.server, [*names, *ours], {key.split(":")[0] for key in keys})
        found = defaultdict(list)
        for stretch in stretches_of(rows):
            name = stretch.row["name"]
            if stretch.key in keys:
                found[keys[stretch.key]].append(stretch)
            elif name in names:
                job_name, task = names[name]
                if not listings.is_after(stretch.row, task):
                    found[job_name].append(stretch)
            elif name in ours and stretch.index == 0:
                found[name].append(stretch)
        return found

    def _explained(self, ref: Ref, observation: Observation) -> Observation:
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

    def _open_stretch(self, ref: Ref) -> UsageInterval | None:
        """People reuse clusters' names, so the name alone may mean somebody's next cluster."""
        return next((stretch for stretch in self._stretches({}, [ref])[ref.name] if stretch.is_open), None)

    def _stop_cluster(self, ref: Ref) -> None:
        if _is_ours(ref):
            # Between two tries of a failover there is no cluster to take down, only a request.
            under_way = listings.launches_under_way(self.server)
            if ids := [
                request.id for request in under_way if request.is_cluster and request.name == ref.name
            ]:
                self.server.result(self.server.cancel(ids))
        stretch = self._open_stretch(ref)
        if stretch and (_is_ours(ref) or not self._stop_keeping_disks(stretch)):
            self.server.submit("/down", _addressed(stretch))

    def _stop_keeping_disks(self, stretch: UsageInterval) -> bool:
        """False where SkyPilot cannot do that, as on Kubernetes."""
        request_id = self.server.submit("/stop", _addressed(stretch))
        # A refusal comes at once; a stop takes minutes, and is confirmed by an observation.
        with suppress(BackendError):
            try:
                self.server.result(request_id, SECONDS_TO_REFUSE_A_STOP)
            except RequestFailed as failure:
                return failure.kind != "NotSupportedError"
        return True


def _addressed(stretch: UsageInterval) -> Record:
    return {"cluster_name": stretch.row["name"]} | in_workspace_of(stretch.row)


def _is_ours(cluster: Ref) -> bool:
    return cluster.remote_id in ("", cluster.name)
