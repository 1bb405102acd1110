"""What every backend promises. Each check takes the backend, and jobs that were started on it."""

import secrets
from datetime import timedelta

from django.utils import timezone

from jobs.backends.base import Launch, Presence, Ref
from jobs.states import ENDED, State
from tests.support.stack import wait_until

PRINTS_AND_FAILS = "echo first line; echo second line; exit 3"
RUNS_FOR_EVER = "sleep 3000"
GROUP = f"""
name: duet
execution: parallel
primary_tasks: [trainer]
inter_connection: false
---
name: trainer
resources:
  accelerators: H100:1
  labels: {{showback_cost_owner_ref: search/ranking}}
run: {RUNS_FOR_EVER}
---
name: helper
resources:
  labels: {{showback_cost_owner_ref: search/indexing}}
run: {RUNS_FOR_EVER}
"""


def start(backend, placement, task):
    """Launch a task, and find it by its name alone, as after a crash."""
    ref = Ref(f"contract-{secrets.token_hex(4)}", username="eng1")
    task = {**task, "name": ref.name}
    request_id = backend.launch(Launch(ref, task, placement, timezone.now() + timedelta(minutes=2)))
    wait_until(lambda: backend.find([ref])[ref.name].presence is Presence.FOUND, "the job to be found")
    return Ref(ref.name, False, request_id, backend.find([ref])[ref.name].remote_id, ref.username)


def observed(backend, ref, *states, timeout=600):
    def reached():
        observation = backend.observe([ref]).get(ref.name)
        return observation if observation and observation.state in states else None

    pause = backend.poll_interval.total_seconds() / 3
    return wait_until(reached, f"one of {states}", timeout=timeout, interval=pause)


def check_a_name_never_launched_is_absent(backend):
    assert backend.find([Ref("never-launched")])["never-launched"].presence is Presence.ABSENT


def check_a_failed_job(backend, ref, placement):
    """`ref` runs PRINTS_AND_FAILS."""
    observation = observed(backend, ref, *ENDED)
    assert (observation.state, observation.exit_code) == (State.FAILED, 3)
    (attempt,) = observation.attempts
    assert observation.tasks == ()
    assert attempt.started_at <= attempt.ended_at <= timezone.now()
    assert (attempt.placement.accelerator, attempt.placement.gpus) == (placement.accelerator, placement.gpus)

    batches = list(backend.logs(ref, "", follow=False))
    assert "first line\nsecond line\n" in "".join(batch.text for batch in batches)
    assert "".join(batch.text for batch in backend.logs(ref, batches[-1].cursor, follow=False)) == ""

    backend.stop(ref)
    assert observed(backend, ref, *ENDED).state == State.FAILED


def check_a_stop(backend, ref):
    """`ref` runs RUNS_FOR_EVER."""
    (running,) = observed(backend, ref, State.RUNNING).attempts
    assert running.ended_at is None
    backend.stop(ref)
    backend.stop(ref)
    observation = observed(backend, ref, *ENDED)
    assert observation.state == State.CANCELLED
    (ended,) = observation.attempts
    assert ended.key == running.key
    assert ended.ended_at is not None


def check_a_group(backend, ref):
    """`ref` runs GROUP, on a backend that has groups."""
    running = observed(backend, ref, State.RUNNING)
    assert [(task.name, task.state, task.owner_label, task.is_auxiliary) for task in running.tasks] == [
        ("trainer", State.RUNNING, "search__ranking", False),
        ("helper", State.RUNNING, "search__indexing", True),
    ]
    assert len({task.name_on_cloud for task in running.tasks} - {""}) == 2
    held = sorted((attempt.task, attempt.placement.gpus, attempt.ended_at) for attempt in running.attempts)
    assert held == [(0, 1, None), (1, 0, None)]

    backend.stop(ref)
    ended = observed(backend, ref, *ENDED)
    assert {ended.state, *(task.state for task in ended.tasks)} == {State.CANCELLED}
    assert {(one.key, one.task) for one in ended.attempts} == {
        (one.key, one.task) for one in running.attempts
    }
    assert max(one.started_at for one in ended.attempts) <= min(one.ended_at for one in ended.attempts)
