"""The budget check and a preview, with many budgets and live jobs, at the end of a quarter full of jobs."""

import argparse
import statistics
from datetime import UTC, datetime, timedelta

import time_machine
from django.conf import settings

from benchmarks.database import own_server, run, seconds
from benchmarks.targets import Targets
from costs import ledger
from costs.budgets.enforcement.check import check_all
from costs.budgets.enforcement.policy import BudgetPolicy
from costs.budgets.models import Alert, Budget, Period
from gpuplatform.accounts.models import CostOwner, Team, User
from jobs.models import Attempt, Job
from jobs.policy.base import Plan, Submission
from jobs.spec.model import Spec

NOW = datetime(2026, 3, 31, 12, tzinfo=UTC)
QUARTER_HOURS = 2100


def fill(owners: int, live: int, ended: int) -> None:
    teams = Team.objects.bulk_create(Team(name=f"team{n}") for n in range(owners))
    cost_owners = CostOwner.objects.bulk_create(CostOwner(name=f"{team}/all", team=team) for team in teams)
    users = User.objects.bulk_create(User(username=f"eng{n}") for n in range(owners))
    jobs = Job.objects.bulk_create(
        Job(
            name="train",
            team=teams[n % owners],
            cost_owner=cost_owners[n % owners],
            max_duration=timedelta(days=1),
            user=users[n % owners],
            username=f"eng{n % owners}",
            state="running" if n < live else "succeeded",
        )
        for n in range(live + ended)
    )
    attempts = []
    for n, job in enumerate(jobs):
        start = NOW - timedelta(hours=5 if job.is_live else 5 + n * 7919 % QUARTER_HOURS)
        end = None if job.is_live else start + timedelta(hours=4)
        fields = {"number": 1, "provider": "aws", "gpus": 1, "usd_per_hour": 3}
        attempts.append(Attempt(job=job, started_at=start, ended_at=end, **fields))
    Attempt.objects.bulk_create(attempts, batch_size=2000)
    ledger.post_due()
    Budget.objects.bulk_create(
        Budget(**{kind: owner}, usd=10**9, period=Period.values[n % 4], action="block")
        for kind, rows in (("team", teams), ("user", users))
        for n, owner in enumerate(rows)
    )
    for owner in ({"organisation": True}, {"cost_owner": cost_owners[0]}):
        Budget.objects.create(**owner, usd=10**9, period=Period.YEAR, action="block")
    run("ANALYZE")


def preview_seconds() -> float:
    """Of a job under four budgets, one of which every live job has a reserve in."""
    plan = Plan(Spec(name="train", run=""), CostOwner.objects.earliest("pk"))
    submission = Submission(User.objects.get(username="eng0"))
    return statistics.median(seconds(lambda: BudgetPolicy().apply(plan, submission)) for _ in range(5))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--budgets", type=int, default=200, help="half for teams, half for users")
    parser.add_argument("--live", type=int, default=2000)
    parser.add_argument("--ended", type=int, default=50_000)
    options = parser.parse_args()
    interval = settings.LOOPS["costs.budgets.tasks.check_budgets"]
    with Targets() as targets, own_server(), time_machine.travel(NOW):
        fill(options.budgets // 2, options.live, options.ended)
        quiet = statistics.median(seconds(check_all) for _ in range(5))
        targets.at_most("a round with no news, seconds", quiet, interval / 10)
        targets.at_most("the budgets of one preview, seconds", preview_seconds(), 0.25)
        expected = 3 * Budget.objects.update(usd=1)
        busy = seconds(check_all)
        targets.at_most("a round in which every budget passes three thresholds, seconds", busy, 30)
        fired = Alert.objects.filter(cause="threshold").count()
        targets.check("alerts", fired, fired == expected, expected)


if __name__ == "__main__":
    main()
