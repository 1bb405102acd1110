"""Whether a job is idle, and what follows. The sweep, a trial and `replay_idle` all decide here."""

from dataclasses import dataclass
from enum import Enum, StrEnum, auto

from reaper.rules.rule import Mode, Rule, minutes
from reaper.rules.series import Gpus
from reaper.rules.summary import HUNG_POWER, HUNG_USE, GpuSummary, summarise, working_times

# No GPU draws this share of its limit while doing nothing: its utilisation reads wrong.
WORKING_POWER = 60


class Condition(StrEnum):
    IDLE = "idle"  # No GPU had a working minute. Only this leads to a stop.
    UNDERUSED = "underused"  # Every GPU averages under the threshold, but some minutes were work.
    PARTIAL = "partial"
    HUNG = "hung"
    UNKNOWN = "unknown"
    STARTING = "starting"
    BUSY = "busy"


@dataclass(frozen=True)
class Assessment:
    condition: Condition
    reason: str
    gpus: tuple[GpuSummary, ...] = ()
    wasted_share: float = 0  # of the job's GPUs
    in_bursts: bool = False  # Its work comes and goes, unlike that of a job which is starting or ending.
    no_readings: bool = False

    @property
    def mean(self) -> float | None:
        return sum(gpu.mean for gpu in self.gpus) / len(self.gpus) if self.gpus else None


NO_READINGS = Assessment(Condition.UNKNOWN, "No GPU metrics have arrived.", no_readings=True)


def assess(gpus: Gpus, held: int, started: float, now: float, rule: Rule) -> Assessment:
    """What the readings say of an attempt that has held `held` GPUs since `started`."""
    start = max(started, now - rule.window)
    seen = summarise(gpus, start, now, rule)
    if not seen and now - started > rule.max_gap:
        return NO_READINGS
    if now - rule.window < started + rule.startup:
        reason = f"It is judged once it has run for {minutes(rule.startup_minutes + rule.window_minutes)}."
        return Assessment(Condition.STARTING, reason, seen)
    if not seen:
        return NO_READINGS
    if reason := _unreliable_reason(seen, held, rule):
        return Assessment(Condition.UNKNOWN, reason, seen)

    busy = [gpu for gpu in seen if gpu.work is None]
    if not busy:
        return _idle_or_underused(seen, rule)
    if powers := _hung_powers(busy):
        reason = f"Full utilisation at {max(powers):.0f}% of the power limit, as when a collective waits."
        return Assessment(Condition.HUNG, reason, seen, 1)
    if unused := len(seen) - len(busy):
        reason = f"{unused} of its {len(seen)} GPUs averaged {rule}."
        return Assessment(Condition.PARTIAL, reason, seen, unused / len(seen))
    return Assessment(Condition.BUSY, "Its GPUs are at work.", seen)


def _idle_or_underused(seen: tuple[GpuSummary, ...], rule: Rule) -> Assessment:
    subject = "Its GPU" if len(seen) == 1 else f"Each of its {len(seen)} GPUs"
    work = [gpu.work for gpu in seen if gpu.work and gpu.work.share]
    if not work:
        return Assessment(Condition.IDLE, f"{subject} stayed {rule}.", seen, 1)
    share = sum(each.share for each in work) / len(seen)
    in_bursts = any(each.has_resumed for each in work) and all(gpu.latest < rule.threshold for gpu in seen)
    reason = f"{subject} averaged {rule}, with work in {max(share, 0.01):.0%} of the GPU time."
    return Assessment(Condition.UNDERUSED, reason, seen, 1 - share, in_bursts)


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
    powers = [gpu.power for gpu in working if gpu.mean >= HUNG_USE and gpu.power]
    return powers if len(powers) == len(working) and max(powers) < HUNG_POWER else []


def busy_again_after(gpus: Gpus, moment: float, ended: float, rule: Rule) -> bool:
    return any(len(working_times(gpu.use, moment, ended, rule)) for gpu in gpus.values())


def stayed_idle(gpus: Gpus, started: float, warned_at: float, now: float, rule: Rule) -> bool:
    """The last check before a stop: the warning's window and all since have no gap and no working minute."""
    start = max(started, warned_at - rule.window)
    gaps = [gpu.longest_gap for gpu in summarise(gpus, start, now, rule)]
    return bool(gaps) and max(gaps) <= rule.max_gap and not busy_again_after(gpus, start, now, rule)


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
    # Nobody is stopped on a warning that said otherwise.
    if warned is None or (warned.stop_at is not None) != (rule.mode == Mode.STOP):
        return Step.WARN
    if warned.stop_at is not None and now >= max(warned.stop_at, warned.at + rule.grace):
        return Step.STOP
    return Step.NONE


def warning_at(now: float, rule: Rule) -> Warned:
    return Warned(now, now + rule.grace if rule.mode == Mode.STOP else None)
