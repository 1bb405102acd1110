"""When machines were really held.

A cluster's usage interval opens before it asks for machines, so it includes the wait in Slurm's or Kueue's
queue, and exists even for a launch that got none. The cluster's events say when the wait ended.
"""

import math
import threading
import time
from collections import OrderedDict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from operator import itemgetter

from jobs.backends.base import ObservedAttempt
from jobs.backends.skypilot.machines import placement_of
from jobs.backends.skypilot.server import Record, Server

REQUEST_EVENTS = ("Provisioning on ", "Retrying provisioning", "Provision failed")
ALLOCATION_EVENTS = (
    "Launching (nodes allocated",
    "Instances launched on ",
    "Cluster successfully provisioned",
    "All nodes up",
)
FOUND_STOPPED_EVENT = "All nodes stopped"
STOP_EVENTS = ("Cluster was stopped by user", FOUND_STOPPED_EVENT)
SECONDS_TO_ASK = 300
SECONDS_TO_STOP = 900
CACHE_SIZE = 50_000


@dataclass(frozen=True)
class UsageInterval:
    """One usage interval of a cluster: from `sky launch` or `sky start` until it stops or is taken down."""

    row: Record
    index: int

    @property
    def key(self) -> str:
        return f"{self.row['cluster_hash']}:{self.index}"

    @property
    def requested_at(self) -> float:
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
class Allocation:
    """The part of a usage interval in which machines were held."""

    start: float
    end: float | None
    estimated: bool = False
    end_is_unknown: bool = False  # it had stopped before the oldest event that SkyPilot still has


def intervals_of(rows: Iterable[Record]) -> list[UsageInterval]:
    return [UsageInterval(row, index) for row in rows for index in range(len(row["usage_intervals"] or ()))]


def allocation_during(interval: UsageInterval, events: Sequence[Record]) -> Allocation | None:
    """None if it has had no machines."""
    start, end = interval.requested_at, interval.closed_at
    during = [event for event in events if start <= event["transitioned_at"] <= (end or math.inf)]

    def times_of(reasons: str | tuple[str, ...]) -> list[float]:
        return [event["transitioned_at"] for event in during if event["reason"].startswith(reasons)]

    allocated = times_of(ALLOCATION_EVENTS)
    # SkyPilot deletes old events, and with them the length of the wait. A later request for machines is a
    # second `sky launch` on the running cluster, and says nothing about its start.
    if any(at <= start + SECONDS_TO_ASK for at in times_of(REQUEST_EVENTS)):
        if not allocated:
            return None
        allocation = Allocation(min(allocated), end)
    elif allocated or interval.row["node_names"] or interval.row["status"] in ("UP", "STOPPED"):
        oldest = min(during, key=itemgetter("transitioned_at", "reason"), default=None)
        end_is_unknown = oldest is not None and oldest["reason"].startswith(FOUND_STOPPED_EVENT)
        allocation = Allocation(start, end, estimated=True, end_is_unknown=end_is_unknown)
    else:
        return None
    # Refreshing or removing a stopped cluster moves the end of its last interval to that moment.
    stops = [at for at in times_of(STOP_EVENTS) if at >= max(allocated, default=0)]
    if stops and end and end - min(stops) > SECONDS_TO_STOP:
        return replace(allocation, end=min(stops), estimated=True)
    return allocation


class AttemptCache:
    """Events are listed one cluster at a time, so each interval is asked about once and then remembered."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._lock = threading.Lock()
        self._allocations: OrderedDict[tuple[str, float | None], Allocation | None] = OrderedDict()

    def of(self, intervals: Iterable[UsageInterval], seconds: float) -> dict[str, ObservedAttempt | None]:
        """By key, None where no machines were held. Those that `seconds` did not suffice for are left out."""
        deadline = time.monotonic() + seconds
        attempts: dict[str, ObservedAttempt | None] = {}
        # After a restart, what has just changed goes before what has been running for long.
        for interval in sorted(intervals, key=lambda each: each.closed_at or each.requested_at, reverse=True):
            with suppress(TimeoutError):
                allocation = self._allocation(interval, deadline)
                attempts[interval.key] = _attempt(interval, allocation) if allocation else None
        return attempts

    def has_unknown_end(self, interval: UsageInterval) -> bool:
        """The interval then includes an unknown time, perhaps months, in which the cluster was stopped."""
        allocation = None if interval.is_open else self._allocation(interval)
        return allocation is not None and allocation.end_is_unknown

    def _allocation(self, interval: UsageInterval, deadline: float = math.inf) -> Allocation | None:
        if interval.is_last and (interval.row["last_event"] or "").startswith(REQUEST_EVENTS):
            return None
        with self._lock, suppress(KeyError):
            self._allocations.move_to_end((interval.key, interval.closed_at))
            return self._allocations[interval.key, interval.closed_at]
        if time.monotonic() > deadline:
            raise TimeoutError
        return self._fetch(interval)

    def _fetch(self, interval: UsageInterval) -> Allocation | None:
        events = self._server.call(
            "/cluster_events",
            cluster_hash=interval.row["cluster_hash"],
            event_type="STATUS_CHANGE,LAUNCH_PROGRESS",
            include_timestamps=True,
        )
        allocation = allocation_during(interval, events)
        with self._lock:
            # What was known while it ran outlives the events that told it.
            running = self._allocations.get((interval.key, None))
            if allocation and running and not running.estimated and allocation.start < running.start:
                allocation = Allocation(running.start, allocation.end)
            if allocation or not interval.is_open:
                self._allocations[interval.key, interval.closed_at] = allocation
            if len(self._allocations) > CACHE_SIZE:
                self._allocations.popitem(last=False)
        return allocation


def _attempt(interval: UsageInterval, allocation: Allocation) -> ObservedAttempt:
    end = from_timestamp(allocation.end) if allocation.end else None
    start = from_timestamp(allocation.start)
    return ObservedAttempt(interval.key, placement_of(interval.row), start, end, allocation.estimated)


def from_timestamp(timestamp: float) -> datetime:
    return datetime.fromtimestamp(timestamp, UTC)
