"""What a long backlog does to a launch, and to the loops of a real stack on a fake backend."""

import argparse
import statistics
import time
from collections import defaultdict
from concurrent.futures import Future, ThreadPoolExecutor
from copy import copy

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from benchmarks.database import own_server, run, seconds, use, use_new
from benchmarks.live_jobs import SUBMIT, TEAMS, organisation, start_jobs
from benchmarks.targets import Targets
from gpuplatform.accounts.models import CostOwner, Team
from jobs.backends import get_backend
from jobs.backends.skypilot import SkyPilotBackend
from jobs.models import Attempt, Job, Log
from jobs.states import State
from jobs.submit import submit
from jobs.workers import dispatch
from tests.support.fake_backend import spec_text
from tests.support.kueue import add_clusters
from tests.support.organisation import make_organisation, make_user
from tests.support.remote_fake import FakeServer
from tests.support.stack import Stack

SHORT_BACKLOG = 200
ROUNDS = 7
POLL_SECONDS = SkyPilotBackend.poll_interval.total_seconds()
CLONE = """
from benchmarks.backlog import clone
running = list(Job.objects.order_by("id"))
clone(running, {count} - len(running), "live")
clone(running, {count}, "queued", state="queued", remote_id="", leased_until=None, started_at=None)
"""


@transaction.atomic  # Or a poll would find jobs that have no attempts yet.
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


def compare_launches(targets: Targets, queued: int) -> None:
    """Each round frees the launch slots and fills them again. The sizes take turns, to share any noise."""
    settings.JOB_BACKENDS = dict.fromkeys(settings.JOB_BACKENDS, "tests.support.fake_backend.FakeBackend")
    settings.SKYPILOT_API_SERVER_ENDPOINT = "http://127.0.0.1:1"  # The fake answers in its place.
    settings.CELERY_BROKER_URL = "memory://localhost"
    backend, timings = get_backend("skypilot"), defaultdict(list)
    with own_server():
        for size in (SHORT_BACKLOG, queued):
            use_new(f"queued_{size}")
            _fill_backlog(size)
        for size in (SHORT_BACKLOG, queued) * ROUNDS:
            use(f"queued_{size}")
            Job.objects.filter(state=State.LAUNCHING).update(state=State.QUEUED, leased_until=None)
            backend.reset()
            timings[size].append(seconds(dispatch.launch_next) / len(backend.launches))
    short, long = (statistics.median(timings[size]) for size in (SHORT_BACKLOG, queued))
    print(f"A launch takes {long * 1000:.0f} ms with {queued:,} queued, and {short * 1000:.0f} ms with 200")
    targets.at_most(f"a launch with {queued:,} queued against {SHORT_BACKLOG}", long / short, 2)


def _fill_backlog(size: int) -> None:
    make_organisation()
    add_clusters()
    jobs = []
    for number in range(TEAMS):
        team = Team.objects.create(name=f"team{number}")
        owner = CostOwner.objects.create(name=f"{team.name}/work", team=team)
        jobs.append(submit(spec_text(owner=owner.name), make_user(f"user{number}", team=team)))
    clone(jobs, size - TEAMS, "queued")


def run_loops(targets: Targets, count: int, at_least_seconds: float) -> None:
    """So many jobs are live and as many queued, while a script submits 1,000 more."""
    with (
        FakeServer() as server,
        Stack(env={**server.env, "FAKE_BACKEND_POLL_SECONDS": str(POLL_SECONDS)}) as stack,
        ThreadPoolExecutor() as pool,
    ):
        _fill_stack(stack, server, count)
        scripts = [SUBMIT.format(first=n, last=n + 250, teams=TEAMS) for n in range(0, 1000, 250)]
        submitting = pool.submit(lambda: [stack.python(script) for script in scripts])
        for loop, intervals in _longest_waits(stack, submitting, at_least_seconds).items():
            targets.at_most(f"intervals between two rounds of {loop}", intervals, 3)
        # A loop that is on time because it does nothing would prove nothing.
        ((billed,),) = stack.sql("SELECT count(*) FROM costs_costrecord")
        targets.at_least("jobs billed", billed, count)
        targets.at_least("jobs observed", len(server.observed), count)
        targets.at_least("jobs launched meanwhile", len(server.backend.launches) - TEAMS, 1)
        targets.at_most("tracebacks in the logs", stack.logs(lines=100_000).count("Traceback"), 0)


def _fill_stack(stack: Stack, server: FakeServer, count: int) -> None:
    stack.apply(organisation([f"eng{number}" for number in range(TEAMS)]))
    start_jobs(stack, server, TEAMS)
    names = stack.sql("SELECT remote_name FROM jobs_job ORDER BY id")
    with server.lock:
        running = [server.backend.jobs[name] for (name,) in names]
        server.backend.jobs |= {f"live-{n}": running[n % TEAMS] for n in range(count - TEAMS)}
    stack.python(CLONE.format(count=count))


def _longest_waits(stack: Stack, submitting: Future, at_least_seconds: float) -> dict[str, float]:
    """How long each loop, and the poll, goes without finishing a round, in its own intervals."""
    intervals = {**settings.LOOPS, "poll local": POLL_SECONDS}
    began, longest = timezone.now(), defaultdict(float)
    while not submitting.done() or (timezone.now() - began).total_seconds() < at_least_seconds:
        now = timezone.now()
        beats = dict(stack.sql("SELECT loop, beat_at FROM gpuplatform_heartbeat"))
        for loop, interval in intervals.items():
            waited = now - max(began, beats.get(loop, began))
            longest[loop] = max(longest[loop], waited.total_seconds() / interval)
        time.sleep(0.2)
    submitting.result()
    return longest


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=20_000, help="So many are queued, and as many live.")
    parser.add_argument("--seconds", type=int, default=120, help="Watch the loops for at least so long.")
    options = parser.parse_args()
    with Targets() as targets:
        compare_launches(targets, options.jobs)
        run_loops(targets, options.jobs, options.seconds)


if __name__ == "__main__":
    main()
