"""Jobs go through a real stack with two workers while faults strike, and then the books are checked."""

import random
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import psycopg
import requests
import yaml

from jobs.moving import names
from jobs.states import ENDED, State
from tests.faults.faults import Faults, SecondWorker
from tests.support.fake_backend import spec_text
from tests.support.receivers import Receiver
from tests.support.remote_fake import FakeServer
from tests.support.stack import Stack, wait_until

SECONDS_PER_FAULT = 1.1
JOBS_PER_TEAM = 10  # The teams submit in turn, so that their budgets alert all through the run.
THRESHOLDS = [25, 50, 75, 100]
REFUSALS = 2  # The webhook's receiver refuses so many requests before it accepts.
CALM_SECONDS = 300  # The books must be right this long after the last fault, at the latest.
TWO_CLUSTERS = """
providers: [first, second]
placement: {move_on_minutes: 0.1}
clusters:
  - {name: first, infra: k8s/first, usd_per_gpu_hour: {H100: "3600"}}
  - {name: second, infra: k8s/second, usd_per_gpu_hour: {H100: "3600"}}
"""
_ENDS_TOLD = "SELECT count(*) FROM notifications_notification WHERE starts_with(key, 'job-ended:')"


@dataclass
class Result:
    faults: Counter
    ended_before_calm: int
    figures: dict  # Each name's pair is what happened and what should have.


def run(faults, jobs, seed, disk, moves=False):
    """`disk` is a small filesystem that holds the temporary folder, and that may be filled.

    With `moves`, jobs go to two clusters, and the first gives no machines to some.
    """
    with (
        tempfile.TemporaryDirectory(dir="/var/tmp") as switches,
        FakeServer(launch_seconds=0.3) as server,
        Receiver(*[503] * REFUSALS) as receiver,
        Stack(env=server.env | _environment(switches) | (_as_skypilot(server) if moves else {})) as stack,
        SecondWorker(stack) as second,
        Cloud(server, seed, moves),
        ThreadPoolExecutor(1) as pool,
    ):
        stack.apply(_organisation(jobs, receiver.url))
        if moves:
            stack.apply(TWO_CLUSTERS)
        api, seconds = stack.api(), faults * SECONDS_PER_FAULT
        submitted = pool.submit(_submit, api, jobs, seconds)
        struck = Faults(stack, second, server, disk, Path(switches), seed).strike(faults, seconds)
        calm_at = datetime.now(UTC)
        submitted.result()
        figures = _settled(lambda: _figures(stack, api, server, receiver, jobs))
        if _differ(figures):
            print(stack.logs())
        with server.lock:
            ended = [job for job in server.backend.jobs.values() if job.state in ENDED and job.attempts]
            ends = [job.attempts[-1].ended_at for job in ended]
    return Result(struck, sum(end < calm_at for end in ends), figures)


def _environment(switches):
    return {
        "DJANGO_SETTINGS_MODULE": "tests.faults.settings",
        "GPUPLATFORM_POLICIES": "tests.faults.policy.FaultyPolicy",
        "FAULT_SWITCHES": switches,
        "WEBHOOK_ALLOW_PRIVATE": "true",
    }


def _as_skypilot(server):
    return {"SKYPILOT_API_SERVER_ENDPOINT": server.env["FAKE_BACKEND_URL"]}


def _team_of(job_number):
    return f"team-{job_number // JOBS_PER_TEAM}"


def _organisation(jobs, webhook):
    sizes = Counter(map(_team_of, range(jobs)))
    organisation = {
        "tier": "scale",
        # It is noon there, so no step of the clock leaves the budgets' month.
        "timezone": f"Etc/GMT{datetime.now(UTC).hour - 12:+}",
        # At $3,600 an hour a microsecond costs a micro-dollar, so the right total needs no rounding.
        "clusters": [{"name": "local", "usd_per_gpu_hour": {"H100": "3600"}}],
        "teams": [{"name": team, "cost_owners": [f"{team}/work"], "members": ["admin"]} for team in sizes],
        # Every job runs for a second or more, so every threshold is crossed.
        "budgets": [
            {"team": team, "usd": size, "period": "month", "thresholds": list(THRESHOLDS)}
            for team, size in sizes.items()
        ],
        "webhooks": [{"url": webhook}],
    }
    return yaml.safe_dump(organisation)


def _submit(api, jobs, seconds):
    """As a careful client does: again with the same key, until it is answered."""

    def accepted(number):
        body = {"spec": spec_text(name=f"job-{number}", owner=f"{_team_of(number)}/work")}
        with suppress(requests.RequestException):
            return api.post("/api/v1/jobs/", json=body, headers={"Idempotency-Key": str(number)}).ok

    began = time.monotonic()
    for number in range(jobs):
        time.sleep(max(0, began + seconds * number / jobs - time.monotonic()))
        wait_until(lambda number=number: accepted(number), f"job {number} to be accepted", interval=0.5)


def _settled(read_figures):
    """The figures as soon as all are right, or as they stand when the time is up."""
    deadline = time.monotonic() + CALM_SECONDS
    while time.monotonic() < deadline:
        with suppress(psycopg.OperationalError, requests.RequestException):  # A process is still starting.
            if not _differ(figures := read_figures()):
                return figures
        time.sleep(2)
    return read_figures()


def _differ(figures):
    return any(figure != wanted for figure, wanted in figures.values())


def _figures(stack, api, server, receiver, jobs):
    def number(query):
        return stack.sql(query)[0][0]

    with server.lock:
        launches = Counter(launch.ref.name for launch in server.backend.launches)
        remote = {name: job.state.value for name, job in server.backend.jobs.items()}
        attempts = [attempt for job in server.backend.jobs.values() for attempt in job.attempts]
        ran_at = {
            (names.split(name)[0], job.launch.placement.region)
            for name, job in server.backend.jobs.items()
            if job.attempts
        }
        printed = sum(len(job.output) for job in server.backend.jobs.values())
    held = sum((each.ended_at - each.started_at for each in attempts if each.ended_at), timedelta())
    ours = dict(stack.sql("SELECT remote_name, state FROM jobs_job"))
    ended_alike = sum(state in ENDED and remote.get(name) == state for name, state in ours.items())
    summary = api.get("/api/v1/costs/summary/", params={"from": "2000-01-01", "to": "2100-01-01"})
    summary.raise_for_status()
    billed = Decimal(summary.json()["total_usd"])
    alerts = _alerts(receiver)
    alerts_due = len(set(map(_team_of, range(jobs)))) * len(THRESHOLDS)
    return {
        "jobs stored": (len(ours), jobs),
        "jobs ended as on the backend": (ended_alike, jobs),
        "jobs launched": (len({names.split(name)[0] for name in launches}), jobs),
        "launches": (
            launches.total(),
            jobs + number("SELECT count(*) FROM moving_move WHERE remote_id <> ''"),
        ),
        "sites at which jobs ran": (len(ran_at), jobs),
        "attempts": (number("SELECT count(*) FROM jobs_attempt"), len(attempts)),
        "dollars": (billed, Decimal(held // timedelta(microseconds=1)).scaleb(-6)),
        "characters of output": (number("SELECT sum(length(text)) FROM jobs_logchunk"), printed),
        "ends told": (number(_ENDS_TOLD), jobs),
        "thresholds told": (len(set(alerts)), alerts_due),
        "threshold alerts": (len(alerts), alerts_due),
    }


def _alerts(receiver):
    """The team and threshold of each alert. A delivery that was repeated keeps its id, and counts once."""
    events = {sent.headers["webhook-id"]: sent.json() for sent in receiver.requests[REFUSALS:]}
    reached = [event["data"] for event in events.values() if event["type"] == "budget.threshold_reached"]
    return [(data["budget"]["team"], data["threshold"]) for data in reached]


class Cloud:
    """Starts, preempts and ends the fake's jobs, whether or not anyone is looking."""

    def __init__(self, server, seed, moves):
        self.server, self.seed, self.moves, self.closed = server, seed, moves, threading.Event()

    def __enter__(self):
        threading.Thread(target=self._run, daemon=True).start()

    def __exit__(self, *error):
        self.closed.set()

    def _run(self):
        lives = {}
        while not self.closed.wait(1):
            with self.server.lock:
                for name, job in self.server.backend.jobs.items():
                    life = lives.setdefault(name, self._life(job, len(lives)))
                    if job.state != State.CANCELLED:
                        next(life, None)

    def _life(self, job, number):
        chance = random.Random(f"{self.seed}-{number}")
        is_first_launch = not names.split(job.launch.ref.name)[1]
        if self.moves and is_first_launch:
            # Some wait for about as long as the platform does, so that machines and cancels cross.
            yield from range(chance.choice([0, chance.randint(6, 14), 10**6]))
        for attempts_left in reversed(range(chance.choice([1, 1, 1, 2, 3]))):
            job.start()
            yield from range(chance.randint(2, 6))
            job.output += "a line\n"
            if attempts_left:
                job.preempt()
                yield
        job.end(chance.choice([State.SUCCEEDED, State.SUCCEEDED, State.FAILED]))
