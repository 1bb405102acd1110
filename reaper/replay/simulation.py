"""What the reaper would have done with an attempt, had it swept once a minute."""

import math
import time
from dataclasses import dataclass

import numpy as np

from reaper.rules.decision import Step, Warned, assess, next_step, stayed_idle, warning_at
from reaper.rules.rule import Mode, Rule
from reaper.rules.series import Floats, Gpus
from reaper.rules.summary import working_times

SWEEP_SECONDS = 60


@dataclass(frozen=True)
class Replay:
    warned_at: float | None = None  # the warning that led to the stop, or else the last one
    stopped_at: float | None = None


def replay(
    gpus: Gpus,
    held: int,
    started: float,
    ended: float,
    rule: Rule,
    since: float = 0,
    deadline: float = math.inf,
) -> Replay:
    """Raises TimeoutError once `time.monotonic()` has passed the deadline."""
    if rule.mode == Mode.OFF:
        return Replay()
    warned: Warned | None = None
    warned_at = None
    previous = -math.inf
    for now in _sweeps_that_may_find_it_idle(gpus, started, ended, rule).tolist():
        if now < since:
            continue
        if time.monotonic() > deadline:
            raise TimeoutError
        if now - previous > SWEEP_SECONDS * 1.5:
            warned = None  # a sweep in between found it not idle
        previous = now
        step = next_step(assess(gpus, held, started, now, rule), warned, now, rule)
        if step is Step.STOP and warned and stayed_idle(gpus, started, warned.at, now, rule):
            return Replay(warned_at, now)
        if step is Step.WARN:
            warned, warned_at = warning_at(now, rule), now
        elif step is not Step.NONE:
            warned = None
    return Replay(warned_at)


def _sweeps_that_may_find_it_idle(gpus: Gpus, started: float, ended: float, rule: Rule) -> Floats:
    """Leaves out those with no fresh reading or with work in the window, which in a week are nearly all."""
    if not gpus:
        return np.empty(0)
    times = np.concatenate([gpu.use.times for gpu in gpus.values()])
    after_a_reading = np.unique(np.ceil((times - started) / SWEEP_SECONDS))
    still_fresh = np.arange(rule.max_gap // SWEEP_SECONDS + 1)
    sweeps: Floats = started + np.unique(np.add.outer(after_a_reading, still_fresh)) * SWEEP_SECONDS
    sweeps = sweeps[(sweeps >= started + rule.startup + rule.window) & (sweeps <= ended)]
    for gpu in gpus.values():
        if not len(sweeps):
            break
        working = working_times(gpu.use, started, ended, rule)
        before_the_window = working.searchsorted(sweeps - rule.window + rule.minute)
        sweeps = sweeps[working.searchsorted(sweeps, "right") == before_the_window]
    return sweeps
