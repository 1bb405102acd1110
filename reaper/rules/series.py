"""One GPU's readings over time. Times are Unix seconds."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from reaper.rules.rule import MAX_GAP_SECONDS

Floats = NDArray[np.float64]
DIGITS = 6  # of a mean. Unrounded, a constant 20 can average to 19.999999999.


@dataclass(frozen=True, eq=False)
class Series:
    """Each value is the average since the reading before it. Never empty; times strictly rise."""

    times: Floats
    values: Floats

    @classmethod
    def of(cls, times: ArrayLike, values: ArrayLike) -> "Series":
        """From readings in any order. Of two at one time, the higher counts."""
        at, of = np.asarray(times, float), np.asarray(values, float)
        if (at[1:] > at[:-1]).all():
            return cls(at, of)
        order = at.argsort()
        distinct, firsts = np.unique(at[order], return_index=True)
        return cls(distinct, np.maximum.reduceat(of[order], firsts))

    @cached_property
    def _area(self) -> tuple[Floats, Floats]:
        knots = np.concatenate(([self.times[0] - MAX_GAP_SECONDS], self.times))
        return knots, np.concatenate(([0], ((knots[1:] - knots[:-1]) * self.values).cumsum()))

    def mean(self, start: ArrayLike, end: ArrayLike) -> Floats:
        """Weighted by time, so that dense readings count no more than sparse ones. NaN with no reading.

        Takes one span, or arrays of many.
        """
        knots, area = self._area
        begin = np.maximum(np.asarray(start, float), knots[0])
        last = self.times.searchsorted(np.asarray(end, float), "right")
        length = knots[last] - begin
        means: Floats = (area[last] - np.interp(begin, knots, area)) / np.where(length > 0, length, np.nan)
        return means.round(DIGITS)

    def weights(self, starts: Sequence[float], end: float) -> tuple[slice, Floats]:
        """For `mean` of any values at these times: which of them count, and a row of weights for each start.

        `end` is the time of a reading, after every start.
        """
        first, last = self.times.searchsorted([min(starts), end], "right").tolist()
        before = self.times[first - 1] if first else self.times[0] - MAX_GAP_SECONDS
        knots = np.maximum.outer(starts, np.concatenate(([before], self.times[first:last])))
        return slice(first, last), (knots[:, 1:] - knots[:, :-1]) / (end - knots[:, :1])

    def times_in(self, start: float, end: float) -> Floats:
        return self.times[self.times.searchsorted(start) : self.times.searchsorted(end, "right")]


@dataclass(frozen=True)
class Gpu:
    use: Series  # percent
    # Percent of its limit. Unpacked on demand, as few verdicts need it.
    power: Callable[[], Series | None] = lambda: None
    task_id: int | None = None  # only in a job with several tasks


Gpus = Mapping[str, Gpu]  # by the name that pages show


def of_tasks(gpus: Gpus, *task_ids: int | None) -> Gpus:
    return {name: gpu for name, gpu in gpus.items() if gpu.task_id in task_ids}
