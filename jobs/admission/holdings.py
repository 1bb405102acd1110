"""What users and teams hold now. It is worked out from live jobs, so no worker's death can leak any."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta

from django.db.models import Max, Q, QuerySet
from django.utils import timezone

from jobs.admission.amounts import Amount, most, priced
from jobs.admission.models import UnseenLaunch
from jobs.models import Attempt, DiscoveryCursor, Job, JobQuerySet, Kind, Task
from jobs.states import State

LISTED_WITHIN = timedelta(minutes=2)  # from the policy's answer until SkyPilot lists the launch
FORGOTTEN_AFTER = timedelta(hours=1)  # if discovery does not run


@dataclass(frozen=True)
class Holding:
    user_id: int | None
    team_id: int | None
    amount: Amount
    job_id: int | None = None  # None for a launch that discovery has not seen


def unseen_launches() -> QuerySet[UnseenLaunch]:
    """One that failed stops counting once discovery has looked for it in vain."""
    since = timezone.now() - FORGOTTEN_AFTER
    if looked_at := DiscoveryCursor.objects.aggregate(at=Max("caught_up_at"))["at"]:
        since = max(since, min(looked_at, timezone.now()) - LISTED_WITHIN)
    return UnseenLaunch.objects.filter(admitted_at__gt=since)


def holdings(user_ids: set[int | None], team_ids: set[int | None]) -> list[Holding]:
    """All that these users and teams hold, or will get without asking us again."""
    theirs = Q(user__in=user_ids - {None}) | Q(team__in=team_ids - {None})
    # Launches are read first: one that is discovered meanwhile then counts twice, and not never.
    found = [
        Holding(each.user_id, each.team_id, Amount(each.gpus, each.usd_per_hour))
        for each in unseen_launches().filter(theirs)
    ]
    active = Job.objects.live().exclude(state=State.QUEUED)
    for_a_task = Task.objects.filter(job__in=active, team__in=team_ids - {None}).values_list("job", flat=True)
    return [*found, *held_by_jobs(active.filter(theirs | Q(pk__in=list(for_a_task))))]


def held_by_jobs(jobs: JobQuerySet) -> Iterator[Holding]:
    """A job whose tasks are paid by several teams has a holding in each."""
    columns = ["user", "team", "kind", "gpus", "quoted_usd_per_hour", "demand__gpus", "demand__usd_per_hour"]
    rows = list(jobs.order_by("pk").values("pk", *columns))
    team_of = {row["pk"]: row["team"] for row in rows}
    running: dict[int, dict[int | None, Amount]] = defaultdict(lambda: defaultdict(Amount))
    attempts = Attempt.objects.filter(job__in=team_of, ended_at=None).order_by()
    for job_id, task_id, team_id, gpus, rate in attempts.values_list(
        "job", "task", "task__team", "gpus", "usd_per_hour"
    ):
        running[job_id][team_id if task_id else team_of[job_id]] += priced(gpus, rate)

    for row in rows:
        by_team, team_id = running[row["pk"]], row["team"]
        has_demand = row["demand__gpus"] is not None
        # A cluster never moves to a fallback once it has machines, but a managed job may.
        if has_demand and not (by_team and row["kind"] == Kind.CLUSTER):
            demand = Amount(row["demand__gpus"], row["demand__usd_per_hour"])
            by_team[team_id] = most([by_team[team_id], demand])
        elif not by_team:
            by_team[team_id] = priced(row["gpus"], row["quoted_usd_per_hour"])
        for payer_id, amount in by_team.items():
            yield Holding(row["user"], payer_id, amount, row["pk"])
