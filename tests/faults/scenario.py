"""Jobs go through a real stack with two workers, while faults strike in a seeded order."""

import os
import random
import signal
import subprocess
import threading
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from decimal import Decimal

import redis
import requests

from gpuplatform.runtime import processes
from gpuplatform.runtime.home import Home
from jobs.states import ENDED, State
from tests.support.fake_backend import spec_text
from tests.support.receivers import Receiver
from tests.support.remote_fake import FakeServer
from tests.support.stack import Stack, wait_until

THRESHOLDS = [10, 20, 30, 40, 50, 60, 70, 80, 90, 100]
REFUSALS = 2  # of the webhook's receiver, before it accepts
# At $3,600 an hour a microsecond costs a micro-dollar, so the right total needs no rounding.
ORGANISATION = """
tier: scale
clusters: [{{name: local, usd_per_gpu_hour: {{H100: "3600"}}}}]
budgets: [{{team: platform, usd: "{budget}", period: month, thresholds: {thresholds}}}]
webhooks: [{{url: "{webhook}"}}]
"""


@dataclass
class Result:
    faults: Counter = field(default_factory=Counter)
    # Each name's pair is what happened and what should have.
    figures: dict = field(default_factory=dict)

    @property
    def wrong(self):
        return {name: pair for name, pair in self.figures.items() if pair[0] != pair[1]}


def run(jobs, seconds, seed):
    """Submit `jobs` over about `seconds`, wait for calm, and compare the books with what really ran."""
    result = Result()
    with (
        FakeServer(launch_seconds=0.3) as server,
        Receiver(*[503] * REFUSALS) as receiver,
        Stack(env={**server.env, "WEBHOOK_ALLOW_PRIVATE": "true"}) as stack,
        SecondWorker(stack) as second,
        Cloud(server, seed),
    ):
        # Every job runs for a second or more, so every threshold is crossed.
        stack.apply(ORGANISATION.format(budget=jobs, thresholds=THRESHOLDS, webhook=receiver.url))
        api = stack.api()
        submitter = threading.Thread(target=_submit, args=(api, jobs, seconds), daemon=True)
        submitter.start()
        faults = _faults(stack, second, server)
        chance = random.Random(seed)
        while submitter.is_alive() or not result.faults:
            for name in chance.sample(list(faults), len(faults)):
                time.sleep(chance.uniform(0.5, 2.5))
                faults[name]()
                result.faults[name] += 1

        def settled():
            result.figures = _figures(stack, api, server, receiver, jobs)
            return not result.wrong

        with suppress(AssertionError):
            wait_until(settled, timeout=300, interval=2)
        if result.wrong:
            print(stack.logs())
    return result


def _submit(api, jobs, seconds):
    """As a careful client does: again with the same key, until it is answered."""

    def accepted(number):
        body = {"spec": spec_text(name=f"job-{number}", owner="platform/general")}
        with suppress(requests.RequestException):
            return api.post("/api/v1/jobs/", json=body, headers={"Idempotency-Key": str(number)}).ok

    for number in range(jobs):
        wait_until(lambda number=number: accepted(number), f"job {number} to be accepted")
        time.sleep(seconds / jobs)


def _faults(stack, second, server):
    def restart(name, number):
        pid = stack.pid_of(name)
        os.kill(pid, number)
        wait_until(lambda: stack.pid_of(name) not in (pid, None), f"{name} to be started again")

    def restart_postgres():
        restart("postgres", signal.SIGQUIT)  # no checkpoint: it recovers from its log
        wait_until(lambda: _answers(stack), "PostgreSQL")

    def cut_off():
        server.cut_off = True
        time.sleep(3)
        server.cut_off = False

    return {
        "first worker killed": lambda: restart("worker", signal.SIGKILL),
        "second worker killed": second.kill_and_start,
        "Redis flushed": lambda: redis.from_url(stack.settings["REDIS_URL"]).flushall(),
        "PostgreSQL restarted": restart_postgres,
        "backend cut off": cut_off,
    }


def _answers(stack):
    with suppress(Exception):
        return stack.sql("SELECT 1")


def _figures(stack, api, server, receiver, jobs):
    with server.lock:
        launches = Counter(launch.ref.name for launch in server.backend.launches)
        remote = {name: job.state.value for name, job in server.backend.jobs.items()}
        attempts = [attempt for job in server.backend.jobs.values() for attempt in job.attempts]
    held = sum(
        (attempt.ended_at - attempt.started_at for attempt in attempts if attempt.ended_at), timedelta()
    )
    ours = dict(stack.sql("SELECT remote_name, state FROM jobs_job"))
    summary = api.get("/api/v1/costs/summary/", params={"from": "2000-01-01", "to": "2100-01-01"}).json()
    ((told,),) = stack.sql("SELECT count(*) FROM notifications_notification WHERE kind LIKE 'job.%%'")
    # By the id that a repeat shares.
    alerts = {
        sent.headers["webhook-id"]: sent.json()["data"]["threshold"] for sent in receiver.requests[REFUSALS:]
    }
    return {
        "jobs stored": (len(ours), jobs),
        "jobs ended as on the backend": (
            sum(s in ENDED and remote.get(n) == s for n, s in ours.items()),
            jobs,
        ),
        "jobs launched": (len(launches), jobs),
        "launches": (launches.total(), jobs),
        "attempts": (stack.sql("SELECT count(*) FROM jobs_attempt")[0][0], len(attempts)),
        "dollars": (Decimal(summary["total_usd"]), Decimal(held // timedelta(microseconds=1)).scaleb(-6)),
        "ends told": (told, jobs),
        "thresholds received": (sorted(alerts.values()), THRESHOLDS),
    }


class Cloud:
    """Starts, preempts and ends the fake's jobs, whether or not anyone is looking."""

    def __init__(self, server, seed):
        self.server, self.seed, self.closed = server, seed, threading.Event()

    def __enter__(self):
        threading.Thread(target=self._run, daemon=True).start()

    def __exit__(self, *error):
        self.closed.set()

    def _run(self):
        lives = {}
        while not self.closed.wait(1):
            with self.server.lock:
                for name, job in self.server.backend.jobs.items():
                    next(lives.setdefault(name, self._life(job, len(lives))), None)

    def _life(self, job, number):
        chance = random.Random(f"{self.seed}-{number}")
        for attempts_left in reversed(range(chance.choice([1, 1, 1, 2, 3]))):
            job.start()
            yield from range(chance.randint(2, 6))
            job.output += "a line\n"
            if attempts_left:
                job.preempt()
                yield
        job.end(chance.choice([State.SUCCEEDED, State.SUCCEEDED, State.FAILED]))


class SecondWorker:
    def __init__(self, stack):
        self.service = processes.worker(Home(stack.home), {})
        self.environment = stack.env | stack.settings

    def __enter__(self):
        with self.service.log.with_name("second-worker.log").open("ab") as log:
            self.process = subprocess.Popen(
                self.service.command, env=self.environment, stdout=log, stderr=log
            )
        return self

    def __exit__(self, *error):
        self.process.kill()
        self.process.wait()

    def kill_and_start(self):
        self.__exit__()
        self.__enter__()
