"""When machines were really held.

A cluster's usage interval opens before it asks for machines, so it includes the wait in Slurm's or Kueue's
queue, and exists even for a launch that got none. The cluster's events say when the wait ended.
"""

import threading
import time
from collections import OrderedDict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from jobs.backends.base import ObservedAttempt
from jobs.backends.skypilot.machines import placement_of
from jobs.backends.skypilot.server import Record, Server

ASKING = ("Provisioning on ", "Retrying provisioning", "Provision failed")
HOLDING = (
    "Launching (nodes allocated",
    "Instances launched on ",
    "Cluster successfully provisioned",
    "All nodes up",
)
FOUND_STOPPED = "All nodes stopped"
STOPPED = ("Cluster was stopped by user", FOUND_STOPPED)
SECONDS_TO_ASK = 300
SECONDS_TO_STOP = 900
REMEMBERED = 50_000


@dataclass(frozen=True)
class UsageInterval:
    """One usage interval of a cluster: from `sky launch` or `sky start` until it stops or is taken down."""

    row: Record
    index: int

    @property
    def key(self) -> str:
        return f"{self.row['cluster_hash']}:{self.index}"

    @property
    def asked_at(self) -> float:
        return float(self.row["usage_intervals"][self.index][0])

    @property
    def closed_at(self) -> float | None:
        end: float | None = self.row["usage_intervals"][self.index][1]
        return end

    @property
    def is_last(self) -> bool:
        return bool(self.index == len(self.row["usage_intervals"]) - 1)

    @property
    def is_open(self) -> bool:
        return self.closed_at is None


@dataclass(frozen=True)
class Held:
    start: float
    end: float | None
    estimated: bool = False
    end_is_lost: bool = False  # it had stopped before the oldest event that SkyPilot still has


def stretches_of(rows: Iterable[Record]) -> list[UsageInterval]:
    return [UsageInterval(row, index) for row in rows for index in range(len(row["usage_intervals"] or ()))]


def held_during(stretch: UsageInterval, events: Sequence[Record]) -> Held | None:
    """None if it has had no machines."""
    closed_at = stretch.closed_at
    during = [
        (event["transitioned_at"], event["reason"])
        for event in events
        if stretch.asked_at <= event["transitioned_at"] <= (closed_at or float("inf"))
    ]
    holding = [at for at, reason in during if reason.startswith(HOLDING)]
    # SkyPilot deletes old events, and with them the length of the wait. A later request for machines is a
    # second `sky launch` on the running cluster, and says nothing about its start.
    if any(reason.startswith(ASKING) and at <= stretch.asked_at + SECONDS_TO_ASK for at, reason in during):
        if not holding:
            return None
        held = Held(min(holding), closed_at)
    elif holding or stretch.row["node_names"] or stretch.row["status"] in ("UP", "STOPPED"):
        end_is_lost = bool(during) and min(during)[1].startswith(FOUND_STOPPED)
        held = Held(stretch.asked_at, closed_at, estimated=True, end_is_lost=end_is_lost)
    else:
        return None
    # Each look at a stopped cluster, and taking it down, moves the end of its last interval to that moment.
    stops = [at for at, reason in during if reason.startswith(STOPPED) and at >= max(holding, default=0)]
    if stops and closed_at and closed_at - min(stops) > SECONDS_TO_STOP:
        return replace(held, end=min(stops), estimated=True)
    return held


class Attempts:
    """Events are listed one cluster at a time, so each stretch is asked about once and then remembered."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._lock = threading.Lock()
        self._known: OrderedDict[tuple[str, float | None], Held | None] = OrderedDict()

    def of(self, stretches: Iterable[UsageInterval], seconds: float) -> dict[str, ObservedAttempt | None]:
        """By key, None where no machines were held. Those that `seconds` did not suffice for are left out."""
        deadline = time.monotonic() + seconds
        attempts: dict[str, ObservedAttempt | None] = {}
        # After a restart, what has just changed goes before what has been running for long.
        for stretch in sorted(stretches, key=lambda stretch: -(stretch.closed_at or stretch.asked_at)):
            try:
                held = self._recall(stretch)
            except KeyError:
                if time.monotonic() > deadline:
                    continue
                held = self._ask(stretch)
            attempts[stretch.key] = _attempt(stretch, held) if held else None
        return attempts

    def has_lost_its_end(self, stretch: UsageInterval) -> bool:
        """Its interval then includes an unknown time, perhaps months, in which it was stopped."""
        if stretch.is_open:
            return False
        try:
            held = self._recall(stretch)
        except KeyError:
            held = self._ask(stretch)
        return held is not None and held.end_is_lost

    def _recall(self, stretch: UsageInterval) -> Held | None:
        if stretch.is_last and (stretch.row["last_event"] or "").startswith(ASKING):
            return None
        with self._lock:
            self._known.move_to_end((stretch.key, stretch.closed_at))
            return self._known[stretch.key, stretch.closed_at]

    def _ask(self, stretch: UsageInterval) -> Held | None:
        events = self._server.call(
            "/cluster_events",
            cluster_hash=stretch.row["cluster_hash"],
            event_type="STATUS_CHANGE,LAUNCH_PROGRESS",
            include_timestamps=True,
        )
        held = held_during(stretch, events)
        with self._lock:
            # What was known while it ran outlives the events that told it.
            running = self._known.get((stretch.key, None))
            if held and running and not running.estimated and held.start < running.start:
                held = Held(running.start, held.end)
            if held or not stretch.is_open:
                self._known[stretch.key, stretch.closed_at] = held
            if len(self._known) > REMEMBERED:
                self._known.popitem(last=False)
        return held


def _attempt(stretch: UsageInterval, held: Held) -> ObservedAttempt:
    end = moment(held.end) if held.end else None
    return ObservedAttempt(stretch.key, placement_of(stretch.row), moment(held.start), end, held.estimated)


def moment(timestamp: float) -> datetime:
    return datetime.fromtimestamp(timestamp, UTC)
