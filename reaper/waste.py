"""Idle dollars and mean utilisation. Time without readings counts as neither idle nor busy."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, fields
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any

import numpy as np
from django.db import transaction
from django.db.models import Case, F, OuterRef, Q, QuerySet, Subquery, Sum, When
from django.utils import timezone

from costs import periods
from costs.reports.selection import Selection
from gpuplatform.accounts.models import Organisation
from gpuplatform.core.bulk import batches
from gpuplatform.core.money import to_micro
from jobs.models import Attempt, Job
from reaper.models import DailyUse, ReadingBlock, UsageCurve
from reaper.readings import curves, memory, store
from reaper.readings.running import gpus_held
from reaper.rules.rule import MAX_GAP_SECONDS
from reaper.rules.series import Gpu, Gpus, of_tasks
from reaper.rules.summary import hung_readings
from reaper.team_rules import TeamRules

GROUPS = {
    "team": Case(When(task=None, then="job__team__name"), default="task__team__name"),
    "user": F("job__username"),
    "job": F("job_id"),
}
_JOBS_AT_ONCE = 50


@dataclass
class Usage:
    measured_gpu_seconds: float = 0
    used_gpu_seconds: float = 0
    idle_gpu_seconds: float = 0
    unpriced_idle_gpu_seconds: float = 0
    idle_usd: Decimal = Decimal(0)

    @property
    def mean(self) -> float | None:
        return 100 * self.used_gpu_seconds / self.measured_gpu_seconds if self.measured_gpu_seconds else None

    @property
    def measured_gpu_hours(self) -> Decimal:
        return _hours(self.measured_gpu_seconds)

    @property
    def idle_gpu_hours(self) -> Decimal:
        return _hours(self.idle_gpu_seconds)

    @property
    def unpriced_idle_gpu_hours(self) -> Decimal:
        return _hours(self.unpriced_idle_gpu_seconds)


_SUMS = [field.name for field in fields(Usage)]


def _hours(seconds: float) -> Decimal:
    return to_micro(Decimal(seconds) / 3600)


def use_between(gpus: Gpus, attempts: Iterable[Attempt], start: float, end: float, threshold: float) -> Usage:
    """A GPU is idle for each reading that is low or hung, and then costs its share of the attempt's rate."""
    use = Usage()
    for attempt in attempts:
        since = max(start, attempt.started_at.timestamp())
        until = min(end, attempt.ended_at.timestamp()) if attempt.ended_at else end
        if until <= since or not attempt.gpus:
            continue
        # Readings that were stored before the job had tasks belong to none.
        own = of_tasks(gpus, attempt.task_id, None)
        each_gpu = (_seconds(gpu, since, until, threshold) for gpu in own.values())
        sums = [seconds for seconds in each_gpu if any(seconds)]
        if not sums:
            continue
        # A part of a GPU, or a machine with more than the job pays for, never wastes more than it costs.
        weight = float(attempt.gpus) / max(gpus_held(attempt), len(sums))
        measured, used, idle = (weight * sum(column) for column in zip(*sums, strict=True))
        use.measured_gpu_seconds += measured
        use.used_gpu_seconds += used
        use.idle_gpu_seconds += idle
        if attempt.usd_per_hour is None:
            use.unpriced_idle_gpu_seconds += idle
        else:
            use.idle_usd += to_micro(attempt.usd_per_hour * Decimal(idle) / attempt.gpus / 3600)
    return use


def _seconds(gpu: Gpu, since: float, until: float, threshold: float) -> tuple[float, float, float]:
    """Measured, used and idle."""
    use = gpu.use
    lengths = np.where(np.diff(use.times) <= MAX_GAP_SECONDS, np.diff(use.times.clip(since, until)), 0)
    values = use.values[1:]
    is_idle = (values < threshold) | hung_readings(gpu)[1:]
    return float(lengths.sum()), float(lengths @ values) / 100, float(lengths[is_idle].sum())


def count_again(job_ids: list[int]) -> None:
    """At the next tally, since these jobs' rates or times have changed."""
    ReadingBlock.objects.filter(job__in=job_ids).update(needs_tally=True)


def tally() -> None:
    """Work out again each day that has new readings. A repeat changes nothing."""
    job_ids = ReadingBlock.objects.filter(needs_tally=True).values_list("job", flat=True).distinct()
    for batch in batches(job_ids, _JOBS_AT_ONCE):
        _tally(batch)


@transaction.atomic
def _tally(job_ids: list[int]) -> None:
    fresh = ReadingBlock.objects.filter(job__in=job_ids, needs_tally=True).select_for_update(skip_locked=True)
    blocks = list(fresh.values_list("pk", "job_id", "hour"))
    zone, rules = Organisation.current().zone, TeamRules.saved()
    days = defaultdict(set)
    for _, job_id, hour in blocks:
        # An hour's first reading averages the end of the hour before.
        for second in (-MAX_GAP_SECONDS, store.HOUR):
            days[job_id].add(periods.day_of(datetime.fromtimestamp(hour * store.HOUR + second, UTC), zone))
    if not days:
        return
    jobs = Job.objects.only("team_id").prefetch_related("attempts__task").in_bulk(days)
    since = periods.midnight(min(map(min, days.values())), zone).timestamp() - MAX_GAP_SECONDS
    rows, outdated, unmeasured = [], Q(), Q()
    day_curves: list[UsageCurve] = []
    span = since, timezone.now().timestamp()
    nodes = memory.load(list(jobs), *span)
    for job_id, gpus in store.load(list(jobs), *span):
        job = jobs[job_id]
        for day in days[job_id]:
            start, end = (periods.midnight(one, zone).timestamp() for one in (day, day + periods.DAY))
            uses = _use_by_task(job, gpus, start, end, rules)
            for task_id, use in uses.items():
                attempts = [attempt for attempt in job.attempts.all() if attempt.task_id == task_id]
                peak = memory.use_between(nodes[job_id], attempts, start, end)
                rows.append(DailyUse(job=job, task_id=task_id, day=day, **vars(use), **vars(peak)))
            if None not in uses:  # a correction can take a whole day from a task
                outdated |= Q(job=job, day=day) & ~Q(task__in=list(uses))
            if uses:
                day_curves += curves.of_day(job_id, day, gpus, start, end)
            else:
                unmeasured |= Q(job=job, day=day)
    if outdated:
        DailyUse.objects.filter(outdated).delete()
    if unmeasured:
        UsageCurve.objects.filter(unmeasured).delete()
    DailyUse.objects.bulk_create(
        rows,
        update_conflicts=True,
        unique_fields=["job", "day", "task"],
        update_fields=_SUMS + memory.COLUMNS,
    )
    UsageCurve.objects.bulk_create(
        day_curves,
        update_conflicts=True,
        unique_fields=["job", "step", "day"],
        update_fields=["start", "points"],
    )
    ReadingBlock.objects.filter(pk__in=[pk for pk, _, _ in blocks]).update(needs_tally=False)


def _use_by_task(job: Job, gpus: Gpus, start: float, end: float, rules: TeamRules) -> dict[int | None, Usage]:
    """Of the tasks that were measured, each by its own team's threshold."""
    attempts = defaultdict(list)
    for attempt in job.attempts.all():
        attempts[attempt.task_id].append(attempt)
    uses = {
        task_id: use_between(gpus, own, start, end, rules.of(own[0].task_or_job.team_id).threshold)
        for task_id, own in attempts.items()
    }
    return {task_id: use for task_id, use in uses.items() if use.measured_gpu_seconds}


def selected(selection: Selection) -> QuerySet[DailyUse]:
    """The selection's days, of the jobs and tasks that it has costs of."""
    entries = selection.entries()
    of_task = entries.filter(job=OuterRef("job"), attempt__task=OuterRef("task"))
    # Not EXISTS, which PostgreSQL answers here by reading every attempt that there ever was.
    has_costs = Q(task=None) | Q(task=Subquery(of_task.values("attempt__task")[:1]))
    return DailyUse.objects.filter(selection.between(), has_costs, job__in=entries.values("job"))


def measured_use(job_ids: QuerySet[Any], start: date, end: date) -> Iterable[tuple[Any, ...]]:
    days = DailyUse.objects.filter(job__in=job_ids, day__range=(start, end))
    return days.values_list("job", "task", "day", "measured_gpu_seconds", "idle_gpu_seconds")


def total(days: QuerySet[DailyUse]) -> Usage:
    return _use(days.aggregate(*map(Sum, _SUMS)))


def grouped(days: QuerySet[DailyUse], by: str, limit: int) -> list[tuple[Any, Usage]]:
    """Most idle dollars first."""
    rows = days.values(key=GROUPS[by]).annotate(*map(Sum, _SUMS))
    ranked = rows.order_by("-idle_usd__sum", "-idle_gpu_seconds__sum", "key")[:limit]
    return [(row["key"], _use(row)) for row in ranked]


def _use(sums: dict[str, Any]) -> Usage:
    return Usage(**{name: sums[f"{name}__sum"] for name in _SUMS if sums[f"{name}__sum"] is not None})
