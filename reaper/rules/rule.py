"""When a job counts as idle, and what then happens to it."""

from dataclasses import dataclass, fields
from enum import StrEnum

MAX_GAP_SECONDS = 300

# The least and the most that each number of a rule may be, wherever it is entered.
LIMITS = {
    "threshold": (1, 100),
    "window_minutes": (0.1, 1440),
    "grace_minutes": (0, 1440),
    "startup_minutes": (0, 1440),
}


class Mode(StrEnum):
    OFF = "off"
    WARN = "warn"
    STOP = "stop"


@dataclass(frozen=True)
class Rule:
    mode: str = Mode.STOP.value
    threshold: float = 20  # percent
    window_minutes: float = 60
    grace_minutes: float = 15
    startup_minutes: float = 30

    @property
    def window(self) -> float:
        """In seconds, like the other lengths below."""
        return self.window_minutes * 60

    @property
    def grace(self) -> float:
        return self.grace_minutes * 60

    @property
    def startup(self) -> float:
        return self.startup_minutes * 60

    @property
    def recent(self) -> float:
        """The end of the window. A job that is busy over it has gone back to work."""
        return self.window / 4

    @property
    def minute(self) -> float:
        """A GPU that averages the threshold for this long is at work. A short window shortens it."""
        return min(60, self.recent)

    @property
    def max_gap(self) -> float:
        return min(MAX_GAP_SECONDS, max(60, self.window / 2))

    @property
    def resolution(self) -> int:
        """How much time one stored reading averages."""
        return min(60, max(1, int(self.window / 12)))

    def __str__(self) -> str:
        return f"under {self.threshold:g}% for {minutes(self.window_minutes)}"


RULE_FIELDS = [field.name for field in fields(Rule)]


def minutes(count: float) -> str:
    return f"{count:g} minute{'' if count == 1 else 's'}"
