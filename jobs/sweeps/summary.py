"""Where a sweep stands, and what it has cost: the sum of its jobs."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from decimal import Decimal

from django.db.models import Count, Max, Min, Q, Sum
from django.utils import timezone

from jobs.models import JobQuerySet
from jobs.states import LIVE, State

# A sweep is in the first of these states that one of its points is in.
_TELLING = (
    State.RUNNING,
    State.RECOVERING,
    State.PROVISIONING,
    State.LAUNCHING,
    State.QUEUED,
    State.STOPPING,
    State.FAILED,
    State.CANCELLED,
    State.SUCCEEDED,
)


@dataclass
class Summary:
    counts: Counter[str] = field(default_factory=Counter)  # by the state of each point's latest job
    usd: Decimal | None = None  # of every job, also those that were run again; None while none is priced
    unpriced_gpu_hours: Decimal = Decimal(0)
    priced: bool = True  # all of it
    started_at: datetime | None = None
    last_ended_at: datetime | None = None

    @property
    def points(self) -> int:
        return self.counts.total()

    @property
    def states(self) -> dict[State, int]:
        return {state: self.counts[state] for state in _TELLING if self.counts[state]}

    @property
    def state(self) -> State:
        return next(iter(self.states), State.FAILED)

    @property
    def is_live(self) -> bool:
        return self.state in LIVE

    @property
    def label(self) -> str:
        """`Running`, or `2 failed` where the others are in another state."""
        return f"{self.counts[self.state]} {self.state}" if len(self.states) > 1 else self.state.label

    @property
    def sentence(self) -> str:
        return ", ".join(f"{count} {state}" for state, count in self.states.items())

    @property
    def duration(self) -> timedelta | None:
        end = timezone.now() if self.is_live else self.last_ended_at
        return end - self.started_at if end and self.started_at else None


def summaries(jobs: JobQuerySet) -> dict[int, Summary]:
    """By sweep, in one query."""
    groups = jobs.order_by().values("sweep", "state", "was_run_again")
    found: dict[int, Summary] = defaultdict(Summary)
    for row in groups.annotate(
        count=Count("pk"),
        usd=Sum("cost_record__usd"),
        unpriced=Count("pk", filter=Q(cost_record__priced=False)),
        unpriced_gpu_hours=Sum("cost_record__unpriced_gpu_hours", default=0),
        first_start=Min("started_at"),
        last_end=Max("ended_at"),
    ):
        summary = found[row["sweep"]]
        if not row["was_run_again"]:
            summary.counts[row["state"]] += row["count"]
        if row["usd"] is not None:
            summary.usd = (summary.usd or 0) + row["usd"]
        summary.priced &= not row["unpriced"]
        summary.unpriced_gpu_hours += row["unpriced_gpu_hours"]
        summary.started_at = min(filter(None, [summary.started_at, row["first_start"]]), default=None)
        summary.last_ended_at = max(filter(None, [summary.last_ended_at, row["last_end"]]), default=None)
    return found
