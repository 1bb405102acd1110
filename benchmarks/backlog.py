"""`live_jobs --backlog`: what a long backlog does to a launch, and to the loops."""

import statistics
import time
from collections import defaultdict
from concurrent.futures import Future
from copy import copy

from django.conf import settings
from django.db import connection
from django.utils import timezone

from benchmarks.database import own_server, run, seconds, use_new
from benchmarks.targets import Targets
from gpuplatform.accounts.models import CostOwner, Team
from jobs.backends import get_backend
from jobs.models import Attempt, Job, Log
from jobs.states import State
from jobs.submit import submit
from jobs.workers import dispatch
from tests.support.fake_backend import spec_text
from tests.support.kueue import add_clusters
from tests.support.organisation import make_organisation, make_user
from tests.support.stack import Stack

SHORT_BACKLOG = 200
ROUNDS = 15


def clone(jobs: list[Job], count: int, prefix: str, **fields: object) -> list[Job]:
    """Copies of these jobs in turn, with their attempts, since submitting so many would take an hour."""
    originals = [jobs[number % len(jobs)] for number in range(count)]
    attempts = {job.pk: list(job.attempts.all()) for job in jobs}
    copies = [_unsaved(job, remote_name=f"{prefix}-{n}", **fields) for n, job in enumerate(originals)]
    Job.objects.bulk_create(copies, batch_size=1000)
    if copies and copies[0].state == State.RUNNING:
        pairs = zip(originals, copies, strict=True)
        new = [_unsaved(attempt, job_id=twin.pk) for job, twin in pairs for attempt in attempts[job.pk]]
        Attempt.objects.bulk_create(new, batch_size=1000)
        Log.objects.bulk_create(Log(job=job, read_at=timezone.now()) for job in copies)
    run("ANALYZE")
    return copies


def _unsaved(row, **fields):
    twin = copy(row)
    vars(twin).update(fields, id=None)
    twin._state.adding = True
    return twin


def compare_launches(targets: Targets, queued: int, teams: int) -> None:
    """Each round frees the launch slots and fills them again. The sizes take turns, to share any noise."""
    settings.JOB_BACKENDS = dict.fromkeys(settings.JOB_BACKENDS, "tests.support.fake_backend.FakeBackend")
    settings.SKYPILOT_API_SERVER_ENDPOINT = "http://127.0.0.1:1"  # The fake answers in its place.
    settings.CELERY_BROKER_URL = "memory://"
    backend, timings = get_backend("skypilot"), defaultdict(list)
    with own_server():
        for size in (SHORT_BACKLOG, queued):
            use_new(f"queued_{size}")
            _fill_backlog(size, teams)
        for size in (SHORT_BACKLOG, queued) * ROUNDS:
            connection.close()
            connection.settings_dict["NAME"] = f"queued_{size}"
            Job.objects.filter(state=State.LAUNCHING).update(state=State.QUEUED, leased_until=None)
            backend.reset()
            timings[size].append(seconds(dispatch.launch_next) / len(backend.launches))
    short, long = (statistics.median(timings[size]) for size in (SHORT_BACKLOG, queued))
    print(f"A launch takes {long * 1000:.0f} ms with {queued:,} queued, and {short * 1000:.0f} ms with 200")
    targets.at_most(f"a launch with {queued:,} queued against {SHORT_BACKLOG}", long / short, 2)


def _fill_backlog(size: int, teams: int) -> None:
    make_organisation()
    add_clusters()
    jobs = []
    for number in range(teams):
        team = Team.objects.create(name=f"team{number}")
        owner = CostOwner.objects.create(name=f"{team.name}/work", team=team)
        jobs.append(submit(spec_text(owner=owner.name), make_user(f"user{number}", team=team)))
    clone(jobs, size - teams, "queued")


def watch_loops(targets: Targets, stack: Stack, submitting: Future, at_least_seconds: float) -> None:
    """How long each loop goes without finishing a round, in its own intervals."""
    began, worst = timezone.now(), defaultdict(float)
    while not submitting.done() or (timezone.now() - began).total_seconds() < at_least_seconds:
        beats = dict(stack.sql("SELECT loop, beat_at FROM gpuplatform_heartbeat"))
        now = timezone.now()
        for loop, interval in settings.LOOPS.items():
            waited = now - max(began, beats.get(loop, began))
            worst[loop] = max(worst[loop], waited.total_seconds() / interval)
        time.sleep(0.5)
    submitting.result()
    for loop, intervals in worst.items():
        targets.at_most(f"intervals between two rounds of {loop}", intervals, 3)
