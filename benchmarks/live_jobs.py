"""Many live jobs on a real stack and a fake backend, while people use the pages."""

import argparse
import random
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

from benchmarks.targets import Targets
from benchmarks.visitors import Visitor, megabytes, milliseconds, visitors
from jobs.backends.skypilot import SkyPilotBackend
from jobs.states import State
from tests.support.remote_fake import FakeServer
from tests.support.stack import Stack, wait_until

TEAMS = 10
SUBMIT = """
from jobs.submit import submit
from tests.support.fake_backend import spec_text
users = list(User.objects.filter(username__startswith="eng").order_by("id"))
for number in range({first}, {last}):
    index = number % len(users)
    submit(spec_text(name=f"job-{{number}}", owner=f"team{{index % {teams}}}/work"), users[index])
"""


def organisation(usernames: list[str]) -> str:
    teams = [
        f"{{name: team{team}, cost_owners: [team{team}/work], members: {usernames[team::TEAMS]}}}"
        for team in range(TEAMS)
    ]
    users = ", ".join(f"{{username: {name}}}" for name in usernames)
    budgets = ", ".join(f"{{team: team{team}, usd: '100000', period: month}}" for team in range(TEAMS))
    return f"users: [{users}]\nteams: [{', '.join(teams)}]\nbudgets: [{budgets}]"


def start_jobs(stack: Stack, server: FakeServer, count: int) -> None:
    def all_running() -> bool:
        with server.lock:
            for job in server.backend.jobs.values():
                if job.state == State.PROVISIONING:
                    job.start()
                    job.output = "a line of output\n" * 200
        return stack.sql("SELECT count(*) FROM jobs_job WHERE state = 'running'") == [(count,)]

    for first in range(0, count, 250):
        stack.python(SUBMIT.format(first=first, last=min(count, first + 250), teams=TEAMS))
        print(f"Submitted {min(count, first + 250):,} of {count:,} jobs", flush=True)
    wait_until(all_running, "every job to run", timeout=900, interval=2)


def browse(visitor: Visitor, team: str, job_ids: list[int], until: float) -> None:
    """A page every 6 to 14 seconds, and its live parts every 2 seconds in between."""
    chance = random.Random(visitor.cookies["sessionid"])
    time.sleep(chance.uniform(0, 10))
    while time.monotonic() < until:
        job = f"/jobs/{chance.choice(job_ids)}/"
        pages = ["/jobs/", "/jobs/?q=job-1", job, job, "/jobs/new/", f"/costs/teams/{team}/", "/reaper/"]
        polled = visitor.open(chance.choice(pages))
        for _ in range(chance.randint(3, 7)):
            time.sleep(2)
            for address in polled:
                visitor.get(address, fragment=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=2000)
    parser.add_argument("--people", type=int, default=50)
    parser.add_argument("--seconds", type=int, default=120)
    options = parser.parse_args()
    usernames = [f"eng{number}" for number in range(options.people)]
    as_often_as_skypilot = {"FAKE_BACKEND_POLL_SECONDS": str(SkyPilotBackend.poll_interval.total_seconds())}
    with (
        Targets() as targets,
        FakeServer() as server,
        Stack(env={**server.env, **as_often_as_skypilot, "WEB_CONCURRENCY": "2"}) as stack,
        ThreadPoolExecutor(options.people) as pool,
    ):
        stack.apply(organisation(usernames))
        start_jobs(stack, server, options.jobs)
        people = visitors(stack, usernames)
        by_team = "SELECT team.name, array_agg(job.id) FROM jobs_job job JOIN accounts_team team"
        job_ids = dict(stack.sql(f"{by_team} ON team.id = job.team_id GROUP BY 1"))
        with server.lock:
            server.observed.clear()
            server.backend.list_calls = 0
        began = time.monotonic()
        teams = [f"team{number % TEAMS}" for number in range(options.people)]
        until = began + options.seconds
        visits = [
            pool.submit(browse, person, team, job_ids[team], until)
            for person, team in zip(people, teams, strict=True)
        ]
        stalest = 0.0
        while not all(visit.done() for visit in visits):
            ((age,),) = stack.sql("SELECT now() - min(observed_at) FROM jobs_job")
            stalest = max(stalest, age.total_seconds())
            time.sleep(1)
        for visit in visits:
            visit.result()
        with server.lock:
            asked = [[began, *times, time.monotonic()] for times in server.observed.values()]
            list_calls = server.backend.list_calls

        seconds = [taken for person in people for taken in person.seconds]
        errors = [error for person in people for error in person.errors]
        print(*errors[:10], sep="\n")
        print(f"{len(seconds):,} requests: median {milliseconds(seconds, 50):.0f} ms,", end=" ")
        print(f"95th percentile {milliseconds(seconds, 95):.0f} ms; {megabytes(stack):.0f} MB in use")
        targets.at_least("jobs observed", len(asked), options.jobs)
        longest = max(later - earlier for times in asked for earlier, later in pairwise(times))
        targets.at_most("longest wait between two observations, s", longest, 30)
        targets.at_most("oldest stored observation, s", stalest, 30)
        targets.at_most("list calls per round", list_calls / (len(asked[0]) - 2), 1)
        targets.at_most("failed requests", len(errors), 0)
        targets.at_most("tracebacks in the logs", stack.logs(lines=100_000).count("Traceback"), 0)


if __name__ == "__main__":
    main()
