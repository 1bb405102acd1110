"""One round of the reaper: collect, measure every job, and only then act."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from decimal import Decimal

from django.utils import timezone

from gpuplatform.core.money import to_micro
from jobs import status_text
from jobs.models import Attempt
from jobs.states import ENDED, State
from reaper.exemptions import rule_for
from reaper.models import Exemption, IdleStop, ReaperSettings, Watch
from reaper.readings import store
from reaper.readings.collect import collect
from reaper.readings.running import RunningJob, gpus_held, running_gpu_jobs, site_of
from reaper.rules.brake import braked_sites
from reaper.rules.decision import Assessment, Condition, Step, Warned, assess, next_step, stayed_idle
from reaper.rules.evidence import evidence_of
from reaper.rules.rule import Mode, Rule
from reaper.rules.series import Gpus, of_tasks
from reaper.rules.tasks import AWAITS_MACHINES, WORKS_ON_CPUS, combine
from reaper.sweep import actions
from reaper.sweep.alarms import set_alarms

# The rest of a watch belongs to others, such as a snooze that comes while the sweep runs.
_MEASURED_FIELDS = ["measured_at", "condition", "reason", "exemption", "mean", "evidence"]
_MONEY_FIELDS = ["usd_per_hour", "wasted_usd_per_hour", "wasted_gpus"]

TaskAssessments = Sequence[tuple[Attempt, Assessment]]


@dataclass(frozen=True)
class Measurement:
    running: RunningJob
    assessment: Assessment
    tasks: TaskAssessments
    rule: Rule  # after the job's exemptions
    source_failed: bool  # which neither confirms nor lifts a warning


def sweep() -> None:
    Watch.objects.filter(job__state__in=ENDED).delete()
    running_jobs = running_gpu_jobs()
    collected = collect(running_jobs, timezone.now().timestamp())
    now = timezone.now()
    measurements = [
        _measure(running, gpus, collected.unreadable, now)
        for running, gpus in _with_readings(running_jobs, now.timestamp())
    ]
    limits = ReaperSettings.current()
    # Dev environments and replicas may read zero all day, and so say nothing about the metrics.
    by_site = [
        (site_of(attempt), assessment)
        for each in measurements
        if not (each.running.job.is_dev or each.running.job.is_replica)
        for attempt, assessment in each.tasks
    ]
    braked = braked_sites(by_site, limits.brake_jobs)
    for each in measurements:
        if not each.running.sites.isdisjoint(braked) and each.rule.mode != Mode.OFF:
            each.running.watch.exemption = Exemption.BRAKE
    Watch.objects.bulk_create(
        [each.running.watch for each in measurements],
        batch_size=500,
        update_conflicts=True,
        unique_fields=["job"],
        update_fields=_MEASURED_FIELDS + _MONEY_FIELDS,
    )

    for each in measurements:
        if each.rule.mode != Mode.OFF and not each.source_failed and each.running.sites.isdisjoint(braked):
            _report_waste(each)
    due = [
        each for each in measurements if _warn_or_clear(each, not each.running.sites.isdisjoint(braked), now)
    ]
    held_back = _stop_costliest(due, limits.max_stops_per_sweep, now)

    in_force = {site for each in measurements if each.rule.mode != Mode.OFF for site in each.running.sites}
    alarms = {f"brake:{site}": message for site, message in braked.items() if site in in_force}
    for site, reason in collected.outages.items():
        alarms[f"prometheus:{site}"] = f"{reason} No job there is warned or stopped until that ends."
    if held_back:
        cap = limits.max_stops_per_sweep
        alarms["cap"] = (
            f"{cap + held_back} idle jobs were due to stop at once. The reaper stops {cap} a minute, "
            "the costliest first. If this is a fault, set the rule to warn."
        )
    set_alarms(alarms, now)


def _with_readings(running_jobs: Sequence[RunningJob], now: float) -> Iterator[tuple[RunningJob, Gpus]]:
    by_window: dict[float, dict[int, RunningJob]] = defaultdict(dict)
    for running in running_jobs:
        by_window[running.rule.window][running.job.pk] = running
    for window, group in by_window.items():
        for job_id, gpus in store.load(list(group), now - window, now):
            yield group[job_id], gpus


def _measure(running: RunningJob, gpus: Gpus, unreadable: Mapping[int, str], now: datetime) -> Measurement:
    """Fills in the job's watch, without saving it."""
    job, watch = running.job, running.watch
    tasks = [
        (attempt, _assess(running, attempt, gpus, unreadable.get(attempt.pk), now))
        for attempt in running.attempts
    ]
    assessment = _of_whole_job(running, tasks)
    rule, watch.exemption = rule_for(job, running.rule, watch.snoozed_until, now)
    # It may have been recovered unseen, and be starting up again.
    out_of_date = status_text.is_stale(job)
    if out_of_date and not watch.exemption:
        watch.exemption = Exemption.STALE
    watch.measured_at, watch.condition, watch.mean = now, assessment.condition, assessment.mean
    watch.reason = assessment.reason
    _add_up_waste(watch, tasks)
    unremarkable = assessment.condition in (Condition.BUSY, Condition.STARTING)
    watch.evidence = {} if unremarkable else evidence_of(assessment, gpus, running.rule, now.timestamp())
    source_failed = out_of_date or any(attempt.pk in unreadable for attempt in running.attempts)
    return Measurement(running, assessment, tasks, rule, source_failed)


def _assess(
    running: RunningJob, attempt: Attempt, gpus: Gpus, unreadable: str | None, now: datetime
) -> Assessment:
    """One task, by its own GPUs."""
    if unreadable:
        return Assessment(Condition.UNKNOWN, unreadable)
    own, started = of_tasks(gpus, attempt.task_id), attempt.started_at.timestamp()
    assessment = assess(own, gpus_held(attempt), started, now.timestamp(), running.rule)
    if not assessment.no_readings:
        return assessment
    if running.is_on_kubernetes(attempt):
        return replace(assessment, reason="Prometheus has no recent series for its Pods.")
    return replace(assessment, reason=running.watch.sampler_note or assessment.reason)


def _of_whole_job(running: RunningJob, tasks: TaskAssessments) -> Assessment:
    named = [(attempt.task_or_job.name, assessment) for attempt, assessment in tasks]
    for task in running.other_tasks:
        if task.state != State.RUNNING:
            named.append((task.name, AWAITS_MACHINES))
        elif not task.is_auxiliary:
            named.append((task.name, WORKS_ON_CPUS))
    return combine(named) if len(named) > 1 else named[0][1]


def _add_up_waste(watch: Watch, tasks: TaskAssessments) -> None:
    """With one unpriced task, the job's dollars are unknown."""
    rate = wasted_usd = wasted_gpus = Decimal(0)
    for attempt, assessment in tasks:
        share = Decimal(assessment.wasted_share)
        wasted_gpus += attempt.gpus * share
        rate += attempt.usd_per_hour or 0
        wasted_usd += (attempt.usd_per_hour or 0) * share
    is_priced = all(attempt.usd_per_hour is not None for attempt, _ in tasks)
    watch.wasted_gpus = round(wasted_gpus, 4)
    watch.usd_per_hour = rate if is_priced else None
    watch.wasted_usd_per_hour = to_micro(wasted_usd) if is_priced else None


def _report_waste(measured: Measurement) -> None:
    """Waste that is never stopped is told of once: underuse for each job, a hang for each attempt."""
    job, watch = measured.running.job, measured.running.watch
    if measured.assessment.in_bursts and watch.underuse_told_at is None:
        actions.report_underuse(job)
    hang_is_told = watch.hang_told_at and watch.hang_told_at >= measured.running.latest_start
    if measured.assessment.condition == Condition.HUNG and not hang_is_told:
        actions.report_hang(job)


def _warn_or_clear(measured: Measurement, braked: bool, now: datetime) -> bool:
    """Whether the job is due to stop."""
    job, watch = measured.running.job, measured.running.watch
    warned = _standing_warning(measured)
    if measured.source_failed:
        return False
    step = next_step(measured.assessment, warned, now.timestamp(), measured.rule)
    if step is Step.CLEAR:
        why = f"{watch.get_exemption_display()}." if measured.rule.mode == Mode.OFF else watch.reason
        actions.clear_warning(job, why)
    elif step is Step.WARN and not braked:
        actions.warn(job, measured.rule)
    return step is Step.STOP and not braked and not actions.warning_is_unseen(job, watch)


def _standing_warning(measured: Measurement) -> Warned | None:
    job, watch = measured.running.job, measured.running.watch
    if watch.warned_at is None:
        return None
    if watch.warned_at < measured.running.latest_start:
        actions.clear_warning(job, "A new attempt has started.")
        return None
    if actions.warning_is_unseen(job, watch):
        if watch.warning_id is None:
            actions.clear_warning(job, "Nobody can tell whether it was seen.")
            return None
        if measured.assessment.condition == Condition.IDLE and not watch.exemption:
            held = actions.hold_until_seen(job, measured.rule)
            watch.warning_seen_at, watch.stop_at = held.warning_seen_at, held.stop_at or watch.stop_at
    return Warned(watch.warned_at.timestamp(), watch.stop_at.timestamp() if watch.stop_at else None)


def _stop_costliest(due: list[Measurement], cap: int, measured_at: datetime) -> int:
    """Return how many the cap holds back. It counts by the clock, as each scheduler starts sweeps."""
    if not due:
        return 0
    this_minute = timezone.now().replace(second=0, microsecond=0)
    stopped = IdleStop.objects.filter(by=None, at__gte=this_minute).count()
    waiting = [each.running for each in due]
    waiting.sort(key=lambda running: (running.watch.usd_per_hour or 0, running.watch.wasted_gpus))
    while waiting and stopped < cap:
        running = waiting.pop()
        if _warning_still_holds(running, measured_at.timestamp()):
            stopped += actions.reap(running.attempts, running.watch.warned_at)
        else:
            actions.clear_warning(running.job, "Since then it has been at work, or had no readings.")
    return len(waiting)


def _warning_still_holds(running: RunningJob, now: float) -> bool:
    """During an outage, no sweep was there to lift it."""
    assert running.watch.warned_at
    rule, warned_at = running.rule, running.watch.warned_at.timestamp()
    gpus = store.load_one(running.job.pk, warned_at - rule.window, now)
    return all(
        stayed_idle(of_tasks(gpus, attempt.task_id), attempt.started_at.timestamp(), warned_at, now, rule)
        for attempt in running.attempts
    )
