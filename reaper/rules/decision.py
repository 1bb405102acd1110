"""Whether a job is idle, and what follows. The sweep, a trial and `replay_idle` all decide here."""

import math
from dataclasses import dataclass
from enum import Enum, StrEnum, auto

from reaper.rules.rule import Mode, Rule, minutes
from reaper.rules.series import Floats, Gpu, Gpus

# A collective that waits for a dead peer spins at full utilisation and draws almost nothing.
HUNG_USE, HUNG_POWER = 95, 30
# No GPU draws this share of its limit while doing nothing: its utilisation reads wrong.
WORKING_POWER = 60


class Condition(StrEnum):
    IDLE = "idle"
    PARTIAL = "partial"
    HUNG = "hung"
    UNKNOWN = "unknown"
    STARTING = "starting"
    BUSY = "busy"


@dataclass(frozen=True)
class GpuSummary:
    name: str
    readings: int
    longest_gap: float  # between readings, or to an end of the window
    mean: float  # over the window
    recent: float  # over its last quarter
    latest: float  # over the last minute that has a reading
    power: float | None


@dataclass(frozen=True)
class Assessment:
    condition: Condition
    reason: str
    gpus: tuple[GpuSummary, ...] = ()
    wasted_share: float = 0  # of the job's GPUs
    active_now: bool = False  # idle on average, but at work this minute
    no_readings: bool = False

    @property
    def mean(self) -> float | None:
        return sum(gpu.mean for gpu in self.gpus) / len(self.gpus) if self.gpus else None


NO_READINGS = Assessment(Condition.UNKNOWN, "No GPU metrics have arrived.", no_readings=True)


def assess(gpus: Gpus, held: int, started: float, now: float, rule: Rule) -> Assessment:
    """What the readings say of an attempt that has held `held` GPUs since `started`."""
    start = max(started, now - rule.window)
    summaries = [_summarise(name, gpu, start, now, rule) for name, gpu in gpus.items()]
    seen = tuple(filter(None, summaries))
    if not seen and now - started > rule.max_gap:
        return NO_READINGS
    if now - rule.window < started + rule.startup:
        reason = f"It is judged once it has run for {minutes(rule.startup_minutes + rule.window_minutes)}."
        return Assessment(Condition.STARTING, reason, seen)
    if not seen:
        return NO_READINGS
    if reason := _unreliable_reason(seen, held, rule):
        return Assessment(Condition.UNKNOWN, reason, seen)

    idle = [gpu for gpu in seen if max(gpu.mean, gpu.recent) < rule.threshold]
    if len(idle) == len(seen):
        active_now = any(gpu.latest >= rule.threshold for gpu in seen)
        subject = "Its GPU" if len(seen) == 1 else f"Each of its {len(seen)} GPUs"
        return Assessment(Condition.IDLE, f"{subject} averaged {rule}.", seen, 1, active_now)
    if powers := _hung_powers([gpu for gpu in seen if gpu not in idle]):
        reason = f"Full utilisation at {max(powers):.0f}% of the power limit, as when a collective waits."
        return Assessment(Condition.HUNG, reason, seen, 1)
    if idle:
        reason = f"{len(idle)} of its {len(seen)} GPUs averaged {rule}."
        return Assessment(Condition.PARTIAL, reason, seen, len(idle) / len(seen))
    return Assessment(Condition.BUSY, "Its GPUs are at work.", seen)


def _summarise(name: str, gpu: Gpu, start: float, now: float, rule: Rule) -> GpuSummary | None:
    times = gpu.use.times_in(start, now)
    if not len(times) or times[-1] == start:
        return None
    last = float(times[-1])
    starts = [start, max(start, last - rule.recent), max(start, last - min(60, rule.recent))]
    mean, recent, latest = gpu.use.mean(starts, [last] * 3).tolist()
    # Power decides nothing in between, and most GPUs are there.
    drawn = None if rule.threshold <= mean < HUNG_USE else gpu.power()
    power = float(drawn.mean(start, now)) if drawn else math.nan
    gap = _longest_gap(times, start, now)
    return GpuSummary(name, len(times), gap, mean, recent, latest, None if math.isnan(power) else power)


def _longest_gap(times: Floats, start: float, end: float) -> float:
    return float(max(times[0] - start, end - times[-1], (times[1:] - times[:-1]).max(initial=0)))


def _unreliable_reason(seen: tuple[GpuSummary, ...], held: int, rule: Rule) -> str:
    if len(seen) < held:
        return f"Only {len(seen)} of its {held} GPUs report."
    for gpu in seen:
        if gpu.longest_gap > rule.max_gap or gpu.readings < 2:
            return f"{gpu.name} has no reading for {minutes(round(gpu.longest_gap / 60, 1))} of the window."
        if gpu.mean < 1 and (gpu.power or 0) >= WORKING_POWER:
            return f"{gpu.name} reads no use while it draws {gpu.power:.0f}% of its power limit."
    return ""


def _hung_powers(working: list[GpuSummary]) -> list[float]:
    powers = [gpu.power for gpu in working if gpu.mean >= HUNG_USE and gpu.power is not None]
    return powers if len(powers) == len(working) and max(powers) < HUNG_POWER else []


def busy_again_after(gpus: Gpus, moment: float, ended: float, rule: Rule) -> bool:
    for gpu in gpus.values():
        later = gpu.use.times_in(moment, ended)
        if (gpu.use.mean(later - rule.recent, later) >= rule.threshold).any():
            return True
    return False


def stayed_idle(gpus: Gpus, started: float, since: float, now: float, rule: Rule) -> bool:
    """Whether the readings from `since` on have no gap, and show no return to work."""
    start = max(started, since - rule.max_gap)
    each_gpu = (gpu.use.times_in(start, now) for gpu in gpus.values())
    readings = [times for times in each_gpu if len(times)]
    has_gap = any(_longest_gap(times, start, now) > rule.max_gap for times in readings)
    return bool(readings) and not has_gap and not busy_again_after(gpus, since, now, rule)


@dataclass(frozen=True)
class Warned:
    at: float
    stop_at: float | None  # what the owner was told; None: that it would not be stopped


class Step(Enum):
    NONE = auto()
    WARN = auto()
    CLEAR = auto()
    STOP = auto()


def next_step(assessment: Assessment, warned: Warned | None, now: float, rule: Rule) -> Step:
    """`rule` is the job's own: an exempt job comes with mode `off`, and one that is spared with `warn`."""
    if rule.mode == Mode.OFF or assessment.condition != Condition.IDLE:
        return Step.CLEAR if warned else Step.NONE
    if assessment.active_now:
        return Step.NONE
    # Nobody is stopped on a warning that said otherwise.
    if warned is None or (warned.stop_at is not None) != (rule.mode == Mode.STOP):
        return Step.WARN
    if warned.stop_at is not None and now >= max(warned.stop_at, warned.at + rule.grace):
        return Step.STOP
    return Step.NONE


def warning_at(now: float, rule: Rule) -> Warned:
    return Warned(now, now + rule.grace if rule.mode == Mode.STOP else None)
