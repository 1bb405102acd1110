"""What budgets have used, from the ledger: a few queries, however many budgets and jobs there are."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from decimal import Decimal
from typing import Any, NamedTuple

from django.conf import settings
from django.db.models import Q, Sum
from django.utils import timezone

from costs.accrual import ZERO
from costs.budgets.models import EVERYONE, Budget, OwnerKey
from costs.budgets.reserves import reserves_of
from costs.budgets.rules import BudgetStatus, span
from costs.models import DailyTotal, ExpiredUsage
from costs.periods import DAY, day_of
from costs.reports import forecast
from costs.reports.selection import Selection
from gpuplatform.accounts.models import Organisation
from gpuplatform.core.money import to_micro
from jobs.models import Job

TOP_JOBS = 5


class UsedUsd(NamedTuple):
    spent: Decimal
    assumed: Decimal


class TopJob(NamedTuple):
    job: Job
    used: UsedUsd

    @property
    def usd(self) -> Decimal:
        return self.used.spent + self.used.assumed


_SUMS = {
    "spent": Sum("usd", default=ZERO),
    "unpriced_gpu_hours": Sum("gpu_hours", filter=Q(priced=False), default=ZERO),
    "unpriced_cpu_seconds": Sum("seconds", filter=Q(priced=False, gpu_hours=0), default=0),
}


def _used(sums: Mapping[str, Any]) -> UsedUsd:
    with_gpus = sums["unpriced_gpu_hours"] * settings.BUDGET_UNPRICED_USD_PER_GPU_HOUR
    without_gpus = sums["unpriced_cpu_seconds"] * settings.BUDGET_UNPRICED_USD_PER_CPU_JOB_HOUR / 3600
    return UsedUsd(sums["spent"], to_micro(with_gpus + without_gpus))


def _use_by_day(budgets: Sequence[Budget], since: date) -> dict[OwnerKey, list[tuple[date, UsedUsd]]]:
    """By day of use, since a correction is booked on a later day."""
    found: dict[OwnerKey, list[tuple[date, UsedUsd]]] = defaultdict(list)
    recent = Selection(start=since)
    totals = DailyTotal.objects.filter(recent.between())
    keys = {budget.owner_key for budget in budgets}
    for column in ("team", "cost_owner"):
        if ids := [pk for kind, pk in keys if kind == column]:
            for row in totals.filter(**{f"{column}__in": ids}).values(column, "usage_day").annotate(**_SUMS):
                found[column, row[column]].append((row["usage_day"], _used(row)))
    if EVERYONE in keys:
        for row in totals.values("usage_day").annotate(**_SUMS):
            found[EVERYONE].append((row["usage_day"], _used(row)))
    if users := {budget.user.username: budget.user_id for budget in budgets if budget.user}:
        theirs = Q(user__in=users.values()) | Q(user=None, username__in=users)
        # One statement, so that a purge between two reads cannot count a job twice.
        kept, expired = (
            source.filter(theirs).values("user", "username", "usage_day").annotate(**_SUMS)
            for source in (recent.entries(), ExpiredUsage.objects.filter(usage_day__gte=since))
        )
        for row in kept.union(expired, all=True):
            found["user", row["user"] or users[row["username"]]].append((row["usage_day"], _used(row)))
    return found


def statuses(budgets: Iterable[Budget], with_queued: bool = True) -> list[BudgetStatus]:
    """In the order given. Load the budgets `with_owners()`."""
    budgets = list(budgets)
    if not budgets:
        return []
    reserves = reserves_of([budget for budget in budgets if budget.is_enforced], with_queued)
    now, zone = timezone.now(), Organisation.current().zone
    today = day_of(now, zone)
    window_start = today - forecast.WINDOW_DAYS * DAY
    pace_start = window_start - forecast.WINDOW_DAYS * DAY
    found = {}
    for period in {budget.period for budget in budgets}:
        start, end = span(period, today)
        alike = [budget for budget in budgets if budget.period == period]
        use_by_day = _use_by_day(alike, min(start, pace_start))
        for budget in alike:
            spent = assumed = ZERO
            usd_by_day: dict[date, Decimal] = defaultdict(Decimal)
            for day, used in use_by_day[budget.owner_key]:
                if start <= day <= end:
                    spent, assumed = spent + used.spent, assumed + used.assumed
                if pace_start <= day <= today:
                    usd_by_day[day] += used.spent + used.assumed
            pace = forecast.pace_of(usd_by_day, window_start, now, zone)
            own = reserves[budget.owner_key] if budget.is_enforced else []
            found[budget] = BudgetStatus(budget, start, end, spent, assumed, pace, own)
    return [found[budget] for budget in budgets]


def top_jobs(status: BudgetStatus) -> list[TopJob]:
    """The jobs that used most of it in this period."""
    entries = Selection(start=status.start).entries()
    own = entries.filter(status.budget.covers(), usage_day__range=(status.start, status.end))
    sums = own.values("job").annotate(**_SUMS)
    # The costliest of all are among the costliest of the priced and the largest of the unpriced.
    orders = ["-spent", "-unpriced_gpu_hours", "-unpriced_cpu_seconds"] if status.assumed_usd else ["-spent"]
    used = {row["job"]: _used(row) for order in orders for row in sums.order_by(order)[:TOP_JOBS]}
    jobs = Job.objects.filter(pk__in=used).select_related("user").defer("spec_text")
    ranked = sorted((TopJob(job, used[job.pk]) for job in jobs), key=lambda top: (-top.usd, top.job.pk))
    return [top for top in ranked[:TOP_JOBS] if top.usd > 0]
