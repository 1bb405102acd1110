"""Generated utilisation for the sample jobs of `up --demo`. It touches no other job."""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from random import Random

from django.db.models import Max, Q, QuerySet
from django.utils import timezone

from jobs.models import Attempt, Origin
from jobs.states import StopReason
from reaper import waste
from reaper.models import IdleStop, Watch
from reaper.readings import store
from reaper.readings.running import gpus_held
from reaper.rules.decision import assess
from reaper.rules.evidence import evidence_of
from reaper.rules.rule import Rule
from reaper.sweep.sweeper import sweep

BEGAN_RUNNING = "running"  # the key of an attempt that was open when the sample was made
_STEP_SECONDS = 240  # coarser than real readings, so that a demo starts quickly
_WARM_UP_SECONDS = 600
_MAX_GPUS = 16
_MEMORY_GIB = {"T4": 15, "L4": 22, "A100": 40, "L40S": 44, "H100": 80, "H200": 140}
_MEMORY_SHARES = [0.2, 0.35, 0.7, 0.85, 0.95]
# Running jobs take these in turn, longest-running first, so that a few of them fill the idle page.
_SHOWN = ["stalls", "busy", "partial", "stalls", "hung", "seldom", "silent", "busy", "stalls", *["busy"] * 7]
_PAST = [*["busy"] * 14, "stalls", "stalls", "partial", "bursty", "bursty", "silent"]


def add_sample_utilisation(days: int = 35) -> None:
    """Call once the sample jobs exist. Those that have run for over 90 minutes can show as idle."""
    now = timezone.now()
    since = now - timedelta(days=days)
    recent = _sample_attempts().filter(Q(ended_at=None) | Q(ended_at__gt=since))
    _generate(recent.exclude(job__stop_reason=StopReason.IDLE), since, now)
    for attempt in _sample_attempts().filter(job__stop_reason=StopReason.IDLE):
        _add_idle_stop(attempt, attempt.ended_at or now)
    waste.tally()
    sweep()


def add_latest_readings() -> None:
    """Before each sweep: no machine reports for a sample job, and none could be stopped."""
    now = timezone.now()
    watches = Watch.objects.filter(job__origin=Origin.SAMPLE).running()
    last = watches.aggregate(last=Max("measured_at"))["last"]
    if last is None:
        return
    since = max(last - timedelta(seconds=30), now - timedelta(days=1))
    _generate(_sample_attempts().filter(ended_at=None), since, now)
    watches.filter(stop_at__lt=now + timedelta(minutes=2)).update(stop_at=now + timedelta(minutes=15))


def _add_idle_stop(attempt: Attempt, at: datetime) -> None:
    store.save(_frames(attempt, "reaped", attempt.started_at, at))
    rule, end = Rule(), at.timestamp()
    gpus = store.load_one(attempt.job_id, end - rule.window, end)
    assessment = assess(gpus, gpus_held(attempt), attempt.started_at.timestamp(), end, rule)
    IdleStop.objects.create(
        job_id=attempt.job_id,
        at=at,
        warned_at=at - timedelta(minutes=rule.grace_minutes),
        usd_per_hour=attempt.usd_per_hour,
        evidence=evidence_of(assessment, gpus, rule, end),
    )


def _sample_attempts() -> QuerySet[Attempt]:
    return Attempt.objects.filter(job__origin=Origin.SAMPLE, gpus__gt=0, gpus__lte=_MAX_GPUS)


def _generate(attempts: Iterable[Attempt], since: datetime, now: datetime) -> None:
    # With those that were stopped since, so that the others keep their turns.
    running = _sample_attempts().filter(Q(ended_at=None) | Q(key=BEGAN_RUNNING), job__is_dev=False)
    running = running.order_by("started_at", "pk")
    shown = {pk: _SHOWN[turn % len(_SHOWN)] for turn, pk in enumerate(running.values_list("pk", flat=True))}
    for attempt in attempts:
        patterns = _PAST if attempt.ended_at else ["bursty"]
        pattern = shown.get(attempt.pk) or Random(attempt.job_id).choice(patterns)
        if pattern != "silent":
            store.save(_frames(attempt, pattern, since, attempt.ended_at or now))


def _frames(attempt: Attempt, pattern: str, since: datetime, until: datetime) -> Iterator[store.Frame]:
    started, end = int(attempt.started_at.timestamp()), int(until.timestamp())
    level = 40 if pattern == "seldom" else Random(attempt.job_id).uniform(62, 94)
    noise = Random(attempt.job_id + end)
    if attempt.ended_at and pattern != "reaped":
        stalls_at = started + (end - started) * 0.6
    else:
        stalls_at = end - 80 * 60 - noise.uniform(0, 1800)
    names = [str(index) for index in range(gpus_held(attempt))]
    used = names[: max(1, len(names) // 4)] if pattern == "partial" else names
    size = _MEMORY_GIB[attempt.accelerator] * 1024
    loaded = size * Random(attempt.job_id).choice(_MEMORY_SHARES)
    first = max(started, int(since.timestamp())) // _STEP_SECONDS + 1
    for at in range(first * _STEP_SECONDS, end + 1, _STEP_SECONDS):
        resting = at - started < _WARM_UP_SECONDS or (pattern in ("stalls", "reaped") and at > stalls_at)
        resting |= pattern == "bursty" and (at - started) // 3600 % 3 != 0
        resting |= pattern == "seldom" and at // _STEP_SECONDS % 8 != 0
        working = [] if resting else used
        use = {name: noise.uniform(0.5, 3) for name in names}
        use |= {name: 100 if pattern == "hung" else min(100, noise.gauss(level, 4)) for name in working}
        power = {name: 17 if pattern == "hung" else 12 + percent * 0.8 for name, percent in use.items()}
        peak = 0 if at - started < _WARM_UP_SECONDS else loaded * noise.uniform(0.97, 1)
        memory = dict.fromkeys(names, peak), dict.fromkeys(names, size)
        yield store.Frame(attempt.job_id, "", at, use, power, None, *memory)
