"""When a waiting job gets its GPUs, from the limits and the earlier runs of the jobs before it.

GPUs whose holder has neither are never counted on, so an estimate comes late or is not given.
"""

import heapq
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from math import ceil
from statistics import median

from django.utils import timezone

from jobs.capacity import line
from jobs.capacity.pools import Pool, pool_for
from jobs.limits.usage import meters_of, usage_of
from jobs.models import Job
from jobs.states import State

LONGEST_LINE = 200  # Further back, too much can change for an estimate to mean anything.
HISTORY = timedelta(days=30)
MOST_RUNS = 1000
FEWEST_RUNS = 3
HANDOVER = timedelta(minutes=3)  # A job is stopped, and its machines are released.
NOW = timedelta(0)

TimeLeft = Mapping[int, timedelta | None]  # by job


@dataclass(frozen=True)
class Wait:
    pool: Pool
    place: int  # from 1
    length: int  # of the line
    at_most: timedelta | None = None  # by limits; zero where its GPUs are free
    usually: timedelta | None = None  # by history, where that is sooner


def wait_of(job: Job) -> Wait | None:
    """None unless it waits for a cluster's GPUs."""
    if job.state not in (State.QUEUED, *line.LAUNCHED) or not job.accelerator:
        return None
    pool = pool_for(job.site, job.accelerator)
    if pool is None or not pool.line.filter(pk=job.pk).exists():
        return None
    before = line.ahead_of(pool.line, job.priority, job)
    place, length = before.count() + 1, pool.line.count()
    # How long a Workload that is not ours will run, nobody knows.
    if not pool.counted or place > LONGEST_LINE or pool.other_workloads or job in pool.arriving:
        return Wait(pool, place, length)
    ahead = list(before.defer("spec_text").prefetch_related("attempts"))
    holders = Job.objects.filter(pk__in={attempt.job_id for attempt in pool.attempts})
    others = [*holders.defer("spec_text").prefetch_related("attempts"), *ahead]
    by_limit = {each.pk: _left_by_limits(each) for each in others}
    waiting = [*ahead, job]
    at_most = _start(pool, waiting, by_limit, at_worst=True)
    if at_most == NOW:
        return Wait(pool, place, length, at_most)
    usually = _start(pool, waiting, _left_by_history(others, by_limit))
    is_by_history = usually != _start(pool, waiting, by_limit)
    return Wait(pool, place, length, at_most, usually if is_by_history else None)


def _start(
    pool: Pool, waiting: Sequence[Job], time_left: TimeLeft, at_worst: bool = False
) -> timedelta | None:
    """Of the last of them, as each starts in its turn. `at_worst`, freed GPUs are spread over the nodes."""
    releases: list[tuple[timedelta, int]] = []

    def hold(job_id: int, gpus: int, since: timedelta) -> None:
        if (left := time_left.get(job_id)) is not None:
            heapq.heappush(releases, (since + left + HANDOVER, gpus))

    for attempt in pool.attempts:
        hold(attempt.job_id, ceil(attempt.gpus), NOW)
    free, at = pool.free or 0, NOW
    # On a shared cluster, so many of the free GPUs are not for our jobs.
    barred = 0 if pool.allowance is None else max(0, free + pool.held_by_jobs - pool.allowance)
    for job in waiting:
        gpus = ceil(job.gpus)
        if job not in pool.arriving:
            needed = max(gpus + barred, _sure_to_fit(pool, gpus, job is waiting[0]) if at_worst else 0)
            while free < needed:
                if not releases:
                    return None
                at, released = heapq.heappop(releases)
                free += released
            free -= gpus
        hold(job.pk, gpus, at)
    return at


def _sure_to_fit(pool: Pool, gpus: int, is_next: bool) -> int:
    """So many free GPUs hold the job however they lie, since we do not know which job is on which node."""
    sizes = [node.gpus for node in pool.counted]
    per_node = min(gpus, max(sizes))
    nodes = ceil(gpus / per_node)
    if (
        is_next
        and not pool.started_since
        and sum((node.free or 0) >= per_node for node in pool.counted) >= nodes
    ):
        return gpus
    one_node_short = sum(min(size, per_node - 1) for size in sizes) + (nodes - 1)
    return max(gpus, one_node_short + 1)


def _left_by_limits(job: Job) -> timedelta | None:
    usage = usage_of(job, job.attempts.all(), timezone.now())
    if not usage.is_holding:
        return job.max_duration - usage.held if job.max_duration else None
    hours = [meter.hours_left for meter in meters_of(job, usage) if meter.hours_left is not None]
    # A dear limit on a cheap job can be further off than a time can say.
    return timedelta(hours=max(0, min(hours))) if hours and min(hours) < 24 * 365 else None


def _left_by_history(jobs: Sequence[Job], by_limit: TimeLeft) -> TimeLeft:
    """The median of its user's like runs that lasted longer than it has so far, within its limits."""
    now = timezone.now()
    earlier = Job.objects.filter(
        user__in={job.user_id for job in jobs}, created_at__gt=now - HISTORY, state=State.SUCCEEDED
    )
    latest = earlier.only("user", "name", "accelerator", "gpus", "started_at", "ended_at").order_by(
        "-created_at"
    )
    runs = defaultdict(list)
    for run in latest[:MOST_RUNS]:
        if run.duration:
            runs[_likeness(run)].append(run.duration.total_seconds())
    left = dict(by_limit)
    for job in jobs:
        so_far = usage_of(job, job.attempts.all(), now).held.total_seconds()
        longer = [seconds - so_far for seconds in runs[_likeness(job)] if seconds > so_far]
        if len(longer) >= FEWEST_RUNS:
            usual, limit = timedelta(seconds=median(longer)), by_limit[job.pk]
            left[job.pk] = usual if limit is None else min(usual, limit)
    return left


def _likeness(job: Job) -> tuple[object, ...]:
    """A name often ends in a date or a counter."""
    return job.user_id, re.sub(r"([-_ ]\d+)+$", "", job.name), job.accelerator.upper(), job.gpus
