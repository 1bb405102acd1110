"""One round of the reaper: collect, measure every job, and only then act."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

from django.utils import timezone

from gpuplatform.core.money import to_micro
from jobs import status_text
from jobs.states import ENDED
from reaper.models import IdleStop, ReaperSettings, Watch
from reaper.readings import store
from reaper.readings.collect import collect
from reaper.readings.subjects import Subject, gpus_held, running_subjects
from reaper.rules.brake import braked_sites
from reaper.rules.decision import NO_METRICS, Condition, Finding, Step, Warned, assess, next_step, stayed_idle
from reaper.rules.evidence import evidence_of
from reaper.rules.exemptions import rule_for
from reaper.rules.rule import Mode, Rule
from reaper.rules.series import Gpus
from reaper.sweep import actions
from reaper.sweep.alarms import set_alarms

_MEASUREMENTS = [
    *("measured_at", "condition", "reason", "spared", "mean", "evidence"),
    *("usd_per_hour", "wasted_usd_per_hour", "wasted_gpus"),
]


@dataclass(frozen=True)
class Case:
    subject: Subject
    finding: Finding
    rule: Rule  # after the job's exemptions
    blind: bool  # a source failed this round, which neither confirms nor lifts a warning


def sweep() -> None:
    Watch.objects.filter(job__state__in=ENDED).delete()
    subjects = running_subjects()
    collected = collect(subjects, timezone.now().timestamp())
    now = timezone.now()
    cases = [
        _measure(subject, gpus, collected.unreadable.get(subject.job.pk), now)
        for subject, gpus in _with_readings(subjects, now.timestamp())
    ]
    limits = ReaperSettings.current()
    # Dev environments read zero all day, and so say nothing about the metrics.
    telling = [(case.subject.site, case.finding) for case in cases if not case.subject.job.is_dev]
    braked = braked_sites(telling, limits.brake_jobs)
    for case in cases:
        if case.subject.site in braked and case.rule.mode != Mode.OFF:
            case.subject.watch.spared = "Held by the brake"
    Watch.objects.bulk_create(
        [case.subject.watch for case in cases],
        batch_size=500,
        update_conflicts=True,
        unique_fields=["job"],
        update_fields=_MEASUREMENTS,
    )

    due = [case for case in cases if _act_short_of_stopping(case, case.subject.site in braked, now)]
    held_back = _stop_costliest(due, limits.max_stops_per_sweep, now)

    in_force = {case.subject.site for case in cases if case.rule.mode != Mode.OFF}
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


def _with_readings(subjects: Sequence[Subject], now: float) -> Iterator[tuple[Subject, Gpus]]:
    by_window: dict[float, dict[int, Subject]] = defaultdict(dict)
    for subject in subjects:
        by_window[subject.rule.window][subject.job.pk] = subject
    for window, group in by_window.items():
        for job_id, gpus in store.load(list(group), now - window, now):
            yield group[job_id], gpus


def _measure(subject: Subject, gpus: Gpus, unreadable: str | None, now: datetime) -> Case:
    """Fills in the subject's watch, without saving it."""
    job, attempt, watch = subject.job, subject.attempt, subject.watch
    finding = (
        Finding(Condition.UNKNOWN, unreadable)
        if unreadable
        else assess(gpus, gpus_held(attempt), attempt.started_at.timestamp(), now.timestamp(), subject.rule)
    )
    rule, watch.spared = rule_for(job, subject.rule, watch.snoozed_until, now)
    # It may have been recovered unseen, and be starting up again.
    out_of_date = status_text.is_stale(job)
    if out_of_date and not watch.spared:
        watch.spared = "Held: its state is out of date"
    watch.measured_at, watch.condition, watch.mean = now, finding.condition, finding.mean
    watch.reason = finding.reason
    if finding.reason == NO_METRICS:
        missing = (
            "Prometheus has no recent series for its Pods." if subject.on_kubernetes else watch.sampler_note
        )
        watch.reason = missing or NO_METRICS
    share, rate = Decimal(finding.wasted_share), attempt.usd_per_hour
    watch.usd_per_hour, watch.wasted_gpus = rate, round(attempt.gpus * share, 4)
    watch.wasted_usd_per_hour = None if rate is None else to_micro(rate * share)
    unremarkable = finding.condition in (Condition.BUSY, Condition.STARTING)
    watch.evidence = {} if unremarkable else evidence_of(finding, gpus, subject.rule, now.timestamp())
    return Case(subject, finding, rule, blind=bool(unreadable) or out_of_date)


def _act_short_of_stopping(case: Case, braked: bool, now: datetime) -> bool:
    """Whether the job is due to stop."""
    job, watch = case.subject.job, case.subject.watch
    warned = None
    if watch.warned_at and watch.warned_at >= case.subject.attempt.started_at:
        warned = Warned(watch.warned_at.timestamp(), watch.stop_at.timestamp() if watch.stop_at else None)
    elif watch.warned_at:
        actions.clear_warning(job, "A new attempt has started.")
    step = Step.NONE if case.blind else next_step(case.finding, warned, now.timestamp(), case.rule)
    if step is Step.CLEAR:
        actions.clear_warning(job, f"{watch.spared}." if case.rule.mode == Mode.OFF else watch.reason)
    elif step is Step.WARN and not braked:
        actions.warn(job, case.rule)
    return step is Step.STOP and not braked


def _stop_costliest(due: list[Case], cap: int, measured_at: datetime) -> int:
    """Return how many the cap holds back. It counts by the clock, as each scheduler starts sweeps."""
    if not due:
        return 0
    this_minute = timezone.now().replace(second=0, microsecond=0)
    stopped = IdleStop.objects.filter(by=None, at__gte=this_minute).count()
    waiting = sorted(
        (case.subject for case in due), key=lambda one: (one.attempt.usd_per_hour or 0, one.attempt.gpus)
    )
    while waiting and stopped < cap:
        subject = waiting.pop()
        if _warning_still_holds(subject, measured_at.timestamp()):
            stopped += actions.reap(subject.attempt, subject.watch.warned_at)
        else:
            actions.clear_warning(subject.job, "Since then it has been at work, or had no readings.")
    return len(waiting)


def _warning_still_holds(subject: Subject, now: float) -> bool:
    """During an outage, no sweep was there to lift it."""
    assert subject.watch.warned_at
    rule, warned_at = subject.rule, subject.watch.warned_at.timestamp()
    gpus = store.load_one(subject.job.pk, warned_at - max(rule.recent, rule.max_gap), now)
    return stayed_idle(gpus, subject.attempt.started_at.timestamp(), warned_at, now, rule)
