"""The line of jobs that wait for room under a cap.

A job that waits keeps its share from those behind it, so a stream of small jobs cannot starve a large one.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cache

from django.db.models import Q
from django.utils import timezone

from jobs import lifecycle
from jobs.admission.amounts import Amount, Cap, caps_of
from jobs.admission.holdings import Holding, holdings
from jobs.limits.in_force import in_force
from jobs.models import Job
from jobs.spec.model import Priority
from jobs.states import State

CAPS = "caps"  # in a job's `held_by`
# After this wait, a job goes before those of a higher priority that came later.
PATIENCE = timedelta(hours=1)
JOBS_NAMED = 3
FIRST_PLACE = (0, datetime.min.replace(tzinfo=UTC))

_RANK = {priority.value: rank for rank, priority in enumerate(Priority)}


def caps_for(user_id: int | None, team_id: int | None) -> list[Cap]:
    rules = in_force(team_id, user_id)
    return [cap for cap in caps_of(rules.user_caps, rules.team_caps) if cap.holder == "user" or team_id]


def place_in_line(priority: str, created_at: datetime) -> tuple[int, datetime]:
    return (0 if timezone.now() - created_at > PATIENCE else _RANK[priority]), created_at


@dataclass(frozen=True)
class Waiting:
    wants: Holding
    place: tuple[int, datetime]
    detail: str
    is_held: bool  # False: it has been let go, and a worker is about to take it.


@dataclass
class _Tally:
    total: Amount = field(default_factory=Amount)
    holdings: list[Holding] = field(default_factory=list)

    def add(self, holding: Holding) -> None:
        self.total += holding.amount
        self.holdings.append(holding)

    def names(self) -> str:
        """By number alone, since a reader may not be allowed to see each job."""
        first = self.holdings[:JOBS_NAMED]
        names = [f"job {each.job_id}" if each.job_id else "a launch with sky" for each in first]
        more = len(self.holdings) - len(first)
        return ", ".join(names) + (f" and {more} more" if more else "")


class Room:
    """What is held under each cap, and what is kept for the jobs that wait."""

    def __init__(self, held: Iterable[Holding]) -> None:
        self._caps_for = cache(caps_for)
        self._held: dict[tuple[str, int | None, str], _Tally] = defaultdict(_Tally)
        self._kept: dict[tuple[str, int | None, str], _Tally] = defaultdict(_Tally)
        for holding in held:
            self.take(holding)

    def take(self, holding: Holding) -> None:
        for cap in self._caps(holding):
            self._held[_key(cap, holding)].add(holding)

    def keep_for(self, wants: Holding) -> None:
        """A job that waits for its user's own cap keeps nothing from teammates."""
        if self.never_fits(wants):
            return
        full = self._full_cap(wants)
        for cap in self._caps(wants):
            if not (full and full.holder == "user" and cap.holder == "team"):
                self._kept[_key(cap, wants)].add(wants)

    def never_fits(self, wants: Holding) -> bool:
        return any(cap.measure(wants.amount) > cap.limit for cap in self._caps(wants))

    def shortage(self, wants: Holding) -> str:
        """Why it does not fit now, as the end of a sentence. Empty if it fits."""
        cap = self._full_cap(wants)
        if cap is None:
            return ""
        held, kept = self._held[_key(cap, wants)], self._kept[_key(cap, wants)]
        parts = [f"it needs {cap.show(cap.measure(wants.amount))}"]
        if held.holdings:
            parts.append(f"{cap.show(cap.measure(held.total))} in use by {held.names()}")
        if kept.holdings:
            parts.append(f"{cap.show(cap.measure(kept.total))} kept for {kept.names()}, ahead in line")
        return f"{cap}: {parts[0]}" + (f", with {', and '.join(parts[1:])}." if parts[1:] else ".")

    def _caps(self, holding: Holding) -> list[Cap]:
        """A job without GPUs has nothing to do with a cap on GPUs."""
        return [
            cap for cap in self._caps_for(holding.user_id, holding.team_id) if cap.measure(holding.amount)
        ]

    def _full_cap(self, wants: Holding) -> Cap | None:
        for cap in self._caps(wants):
            key = _key(cap, wants)
            if cap.measure(self._held[key].total + self._kept[key].total + wants.amount) > cap.limit:
                return cap
        return None


def _key(cap: Cap, holding: Holding) -> tuple[str, int | None, str]:
    return cap.holder, holding.user_id if cap.holder == "user" else holding.team_id, cap.key


def shortage(wants: Holding, place: tuple[int, datetime], replaces: int | None = None) -> str:
    """Why this may not start now, or nothing. `replaces` is a live job whose machines it takes over."""
    if not caps_for(wants.user_id, wants.team_id):
        return ""
    line = _line(Q(user=wants.user_id) | Q(team=wants.team_id))
    ahead = [each.wants for each in line if each.place < place and each.wants.job_id != wants.job_id]
    held = _holdings_beside([wants, *ahead])
    room = Room(each for each in held if replaces is None or each.job_id != replaces)
    for earlier in ahead:
        room.keep_for(earlier)
    return room.shortage(wants)


def waiting_text(short_of: str) -> str:
    return f"Waiting for room under {short_of}"


def move_line() -> None:
    """Let go the jobs that now fit, and tell the others what they now wait behind.

    It needs no lock, as each job is checked again when a worker claims it.
    """
    if not lifecycle.held_by(CAPS).exists():
        return
    line = _line(Q())
    room = Room(_holdings_beside([each.wants for each in line]))
    for each in line:
        short_of = room.shortage(each.wants)
        job = lifecycle.held_by(CAPS).filter(pk=each.wants.job_id or 0)
        # Under a cap that was lowered, the policies will find it a smaller placement or refuse it.
        if each.is_held and (not short_of or room.never_fits(each.wants)):
            lifecycle.release(job)
        elif each.is_held and each.detail != waiting_text(short_of):
            lifecycle.explain_hold(job, waiting_text(short_of))
        room.keep_for(each.wants)


def _line(of: Q) -> list[Waiting]:
    """A job that something else holds up, such as a budget or an approval, is in nobody's way."""
    is_due = Q(held_by="") & (Q(leased_until=None) | Q(leased_until__lte=timezone.now()))
    jobs = Job.objects.filter(of, Q(held_by=CAPS) | is_due, state=State.QUEUED, demand__isnull=False)
    columns = ["user", "team", "priority", "created_at", "detail", "held_by"]
    line = []
    for row in jobs.values("pk", *columns, "demand__gpus", "demand__usd_per_hour"):
        amount = Amount(row["demand__gpus"], row["demand__usd_per_hour"])
        wants = Holding(row["user"], row["team"], amount, row["pk"])
        place = place_in_line(row["priority"], row["created_at"])
        line.append(Waiting(wants, place, row["detail"], is_held=bool(row["held_by"])))
    return sorted(line, key=lambda each: each.place)


def _holdings_beside(wanted: Sequence[Holding]) -> list[Holding]:
    return holdings({each.user_id for each in wanted}, {each.team_id for each in wanted})
