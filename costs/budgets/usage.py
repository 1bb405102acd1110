"""What budgets have used, from the ledger: a few queries, however many budgets and jobs there are."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import date
from decimal import Decimal
from typing import Any, NamedTuple

from django.conf import settings
from django.db.models import Q, QuerySet, Sum
from django.utils import timezone

from costs.accrual import ZERO
from costs.budgets.models import Budget
from costs.budgets.rules import Standing, span
from costs.periods import DAY, day_of
from costs.reports import forecast
from costs.reports.selection import Selection
from gpuplatform.accounts.models import Organisation
from gpuplatform.core.money import to_micro
from jobs.models import Job

TOP_JOBS = 5


class Used(NamedTuple):
    spent: Decimal
    assumed: Decimal


class TopJob(NamedTuple):
    job: Job
    used: Used

    @property
    def usd(self) -> Decimal:
        return self.used.spent + self.used.assumed


_SUMS = {
    "spent": Sum("usd", default=ZERO),
    "unpriced_gpu_hours": Sum("gpu_hours", filter=Q(priced=False), default=ZERO),
    "unpriced_cpu_seconds": Sum("seconds", filter=Q(priced=False, gpu_hours=0), default=0),
}


def _used(spent: Decimal, unpriced_gpu_hours: Decimal, unpriced_cpu_seconds: int) -> Used:
    if not (unpriced_gpu_hours or unpriced_cpu_seconds):
        return Used(spent, ZERO)
    gpus = unpriced_gpu_hours * settings.BUDGET_UNPRICED_USD_PER_GPU_HOUR
    return Used(
        spent, to_micro(gpus + unpriced_cpu_seconds * settings.BUDGET_UNPRICED_USD_PER_CPU_JOB_HOUR / 3600)
    )


def _by_day(rows: QuerySet[Any], *owner: str) -> Iterable[tuple[Any, ...]]:
    """By the day of use: a correction to a closed month is booked today, and is not today's use."""
    for row in rows.values_list(*owner, "usage_day").annotate(**_SUMS):
        yield (*row[:-3], _used(*row[-3:]))


def _days_of(budgets: Sequence[Budget], since: date) -> dict[tuple[Any, Any], list[tuple[date, Used]]]:
    """Keyed by a budget's team and user."""
    found: dict[tuple[Any, Any], list[tuple[date, Used]]] = defaultdict(list)
    recent = Selection(start=since)
    if teams := [budget.team_id for budget in budgets if budget.team_id]:
        for totals in recent.usage():
            for team_id, day, used in _by_day(totals.filter(team__in=teams), "team"):
                found[team_id, None].append((day, used))
    if users := {budget.user.username: budget.user_id for budget in budgets if budget.user}:
        theirs = recent.entries().filter(Q(user__in=users.values()) | Q(user=None, username__in=users))
        for user_id, username, day, used in _by_day(theirs, "user", "username"):
            found[None, user_id or users[username]].append((day, used))
    return found


def standings(budgets: Iterable[Budget]) -> list[Standing]:
    """In the order given. Load the budgets `with_owners()`."""
    budgets = list(budgets)
    if not budgets:
        return []
    now, zone = timezone.now(), Organisation.current().zone
    today = day_of(now, zone)
    window_start = today - forecast.WINDOW_DAYS * DAY
    pace_start = window_start - forecast.WINDOW_DAYS * DAY
    found = {}
    for period in {budget.period for budget in budgets}:
        start, end = span(period, today)
        alike = [budget for budget in budgets if budget.period == period]
        days_of = _days_of(alike, min(start, pace_start))
        for budget in alike:
            spent = assumed = ZERO
            usd_by_day: dict[date, Decimal] = defaultdict(Decimal)
            for day, used in days_of[budget.team_id, budget.user_id]:
                if start <= day <= end:
                    spent, assumed = spent + used.spent, assumed + used.assumed
                if pace_start <= day <= today:
                    usd_by_day[day] += used.spent + used.assumed
            pace = forecast.pace_of(usd_by_day, window_start, now, zone)
            found[budget] = Standing(budget, start, end, spent, assumed, pace)
    return [found[budget] for budget in budgets]


def top_jobs(standing: Standing) -> list[TopJob]:
    """The jobs that used most of it in this period."""
    entries = Selection(start=standing.start).entries()
    own = entries.filter(standing.budget.covers(), usage_day__range=(standing.start, standing.end))
    sums = own.values_list("job").annotate(**_SUMS)
    # The dearest of the priced and the largest of the unpriced hold the dearest of all.
    unpriced = ("-unpriced_gpu_hours", "-unpriced_cpu_seconds") if standing.assumed_usd else ()
    used = {
        row[0]: _used(*row[1:]) for order in ("-spent", *unpriced) for row in sums.order_by(order)[:TOP_JOBS]
    }
    jobs = Job.objects.filter(pk__in=used).select_related("user").defer("spec_text")
    ranked = sorted((TopJob(job, used[job.pk]) for job in jobs), key=lambda top: (-top.usd, top.job.pk))
    return [top for top in ranked[:TOP_JOBS] if top.usd > 0]
