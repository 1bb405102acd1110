"""A backend in memory, for quick tests and for faults that a real one cannot produce on demand."""

from dataclasses import dataclass, field, replace
from datetime import timedelta

import pytest
from django.utils import timezone

from jobs.backends import get_backend
from jobs.backends.base import Backend, Launch, LogBatch, Lookup, Observation, ObservedAttempt, Presence
from jobs.logs import copying
from jobs.models import Log
from jobs.moving import names
from jobs.states import ENDED, State
from jobs.submit import submit
from jobs.workers import dispatch, reconcile


@dataclass
class FakeJob:
    launch: Launch
    state: State = State.PROVISIONING
    detail: str = ""
    exit_code: int | None = None
    attempts: list = field(default_factory=list)
    output: str = ""
    tasks: list = field(default_factory=list)

    def start(self, at=None, placement=None):
        moves = names.split(self.launch.ref.name)[1] if self.launch else 0
        key = str(100 * moves + len(self.attempts) + 1)
        self.attempts.append(ObservedAttempt(key, placement or self.launch.placement, at or timezone.now()))
        self.state = State.RUNNING

    def start_task(self, task, placement):
        """Beside the tasks that run already."""
        self.start(placement=placement)
        self.attempts[-1] = replace(self.attempts[-1], task=len(self.tasks))
        self.tasks.append(task)

    def preempt(self, at=None):
        self.end(State.RECOVERING, at)

    def end(self, state=State.SUCCEEDED, at=None, exit_code=None, detail=""):
        at = at or timezone.now()
        self.attempts = [replace(attempt, ended_at=attempt.ended_at or at) for attempt in self.attempts]
        self.tasks = [replace(task, state=state) for task in self.tasks]
        self.state, self.exit_code, self.detail = state, exit_code, detail


class FakeBackend(Backend):
    """Like SkyPilot, it makes a second job of a second launch under one name."""

    label = "the fake"
    launch_timeout = timedelta(seconds=60)
    poll_interval = log_interval = timedelta(0)

    def __init__(self):
        self.reset()

    def reset(self):
        self.jobs = {}
        self.launches = []
        self.list_calls = 0
        self.fault = None  # an exception that every call raises

    def of(self, job):
        return self.jobs[job.remote_name]

    def launch(self, launch):
        self._answer()
        self.launches.append(launch)
        self.jobs[launch.ref.name] = FakeJob(launch)
        return f"request-{len(self.launches)}"

    def find(self, refs):
        self._answer(is_list=True)
        return {
            ref.name: Lookup(Presence.FOUND, ref.name) if ref.name in self.jobs else Lookup(Presence.ABSENT)
            for ref in refs
        }

    def observe(self, refs):
        self._answer(is_list=True)
        known = {ref.name: self.jobs[ref.name] for ref in refs if ref.name in self.jobs}
        return {
            name: Observation(
                job.state, job.detail, job.exit_code, tuple(job.attempts), tasks=tuple(job.tasks)
            )
            for name, job in known.items()
        }

    def stop(self, ref):
        self._answer()
        if ref.name in self.jobs and self.jobs[ref.name].state not in ENDED:
            self.jobs[ref.name].end(State.CANCELLED)

    def logs(self, ref, cursor, *, follow):
        self._answer()
        if ref.name not in self.jobs:
            return
        output = self.jobs[ref.name].output
        yield LogBatch(output[int(cursor or 0) :], str(len(output)))

    def _answer(self, is_list=False):
        self.list_calls += is_list
        if self.fault:
            raise self.fault


@pytest.fixture
def backend(settings):
    """The fake, in place of both the local runner and SkyPilot."""
    settings.JOB_BACKENDS = dict.fromkeys(settings.JOB_BACKENDS, f"{__name__}.FakeBackend")
    fake = get_backend("local")
    fake.reset()
    return fake


def work(*jobs):
    """Do here and now what the workers would do, and refresh the given jobs."""
    while dispatch.launch_next():
        pass
    for name in set(reconcile.at_backends().values_list("backend", flat=True)):
        reconcile.send_stops(name)
        reconcile.poll(name)
    Log.objects.update(leased_until=None)
    for job_id in copying.due():
        copying.copy(job_id)
    for job in jobs:
        job.refresh_from_db()


def spec_text(
    run="echo hello", owner="search/ranking", name="train", resources="{accelerators: 'H100:1'}", more=""
):
    body = "".join(f"  {line}\n" for line in run.splitlines())
    labels = f"labels: {{showback_cost_owner_ref: {owner}}}"
    return f"name: {name}\n{labels}\nresources: {resources}\nrun: |\n{body}{more}"


def launched(user, **spec):
    """A job that was submitted, and that the backend now has."""
    job = submit(spec_text(**spec), user)
    work(job)
    return job
