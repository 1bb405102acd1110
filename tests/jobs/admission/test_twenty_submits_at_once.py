import os
import signal
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from threading import Barrier

import pytest

from jobs.states import ENDED, State
from tests.jobs.admission.support import spec
from tests.support.remote_fake import FakeServer
from tests.support.stack import ApiSession, Stack, wait_until

pytestmark = pytest.mark.slow

# Each job takes 2 GPUs and reserves $10, so the budget covers twelve, and the cap four at a time.
ORGANISATION = """
users: [{username: eng1}, {username: eng2}]
teams: [{name: search, cost_owners: [search/ranking], members: [eng1, eng2], limits: {max_gpus: 8}}]
clusters: [{name: local, usd_per_gpu_hour: {H100: "3.00"}}]
budgets: [{team: search, usd: "125", action: block}]
"""
UNDECIDED = "SELECT 1 FROM jobs_job WHERE state = 'launching' OR (state = 'queued' AND held_by <> 'caps')"
SPEC = spec(2, more="max_cost: 10\n")


def kill_worker(stack):
    pid = wait_until(lambda: stack.pid_of("worker"), "a worker")
    os.kill(pid, signal.SIGKILL)
    wait_until(lambda: stack.pid_of("worker") not in (None, pid), "another worker")


def test_twenty_submits_pass_neither_a_cap_nor_a_reserve_while_workers_die():
    with FakeServer(launch_seconds=0.3) as server, Stack(env={**server.env, "WEB_CONCURRENCY": "2"}) as stack:
        stack.apply(ORGANISATION)
        tokens, together = [stack.token("eng1"), stack.token("eng2")], Barrier(20)
        api = ApiSession(stack.url, tokens[0])

        def submit(number):
            together.wait()
            return ApiSession(stack.url, tokens[number % 2]).post("/api/v1/jobs/", json={"spec": SPEC})

        def at_backend():
            with server.lock:
                return [job for job in server.backend.jobs.values() if job.state not in ENDED]

        def count(*states):
            return stack.sql("SELECT count(*) FROM jobs_job WHERE state = ANY(%s)", [list(states)])[0][0]

        def reserved():
            return Decimal(api.get("/api/v1/budgets/").json()["results"][0]["reserved_usd"])

        with ThreadPoolExecutor(20) as pool:
            replies = pool.map(submit, range(20))
            wait_until(lambda: count("launching", "provisioning"), "the first launch", interval=0.02)
            kill_worker(stack)
            replies = list(replies)
        assert sorted(reply.status_code for reply in replies) == [201] * 12 + [400] * 8
        assert all("other jobs have reserved" in reply.text for reply in replies if not reply.ok)
        assert reserved() == 120

        for wave in range(3):
            wait_until(lambda: count("provisioning") >= 4, "the cap to fill")
            wait_until(lambda: not stack.sql(UNDECIDED), "the others to be held")
            # Only this test ends jobs, so one too many would still be there.
            running = at_backend()
            assert (len(running), count("queued")) == (4, 8 - 4 * wave)
            with server.lock:
                for job, state in zip(running, [State.SUCCEEDED, State.FAILED] * 2, strict=True):
                    job.end(state)
            wait_until(lambda ended=4 * wave + 4: count("succeeded", "failed") == ended, "the jobs to end")
            if wave == 0:
                wait_until(lambda: count("launching", "provisioning"), "the next launch", interval=0.02)
                kill_worker(stack)

        assert (len(server.backend.launches), reserved()) == (12, 0)
        assert api.post("/api/v1/jobs/", json={"spec": spec(8, more="max_cost: 125\n")}).status_code == 201
