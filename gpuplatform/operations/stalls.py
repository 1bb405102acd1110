"""Which background loops have stopped finishing their rounds."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings
from django.utils import timezone
from django.utils.timesince import timesince

from gpuplatform.accounts.access import is_admin
from gpuplatform.accounts.models import User
from gpuplatform.core import clock
from gpuplatform.core.models import Heartbeat

STARTED = "prepare"  # a loop is not late for the time in which the platform was off


@dataclass(frozen=True)
class LoopStatus:
    name: str
    beat_at: datetime | None
    is_stalled: bool

    def __str__(self) -> str:
        if self.beat_at is None:
            return f"{self.name} (no round yet)"
        if clock.is_future(self.beat_at):
            return f"{self.name} (no round since the clock was set back)"
        return f"{self.name} (last round {timesince(self.beat_at)} ago)".replace("\xa0", " ")


def stalled_after(interval: float) -> timedelta:
    """A round may be slow, and a restarted scheduler waits a whole interval anew."""
    return timedelta(seconds=min(max(120, 15 * interval), 2 * interval + 900))


def note_start() -> None:
    Heartbeat.objects.update_or_create(loop=STARTED, defaults={"beat_at": timezone.now()})


def loop_statuses() -> list[LoopStatus]:
    beats = dict(Heartbeat.objects.values_list("loop", "beat_at"))
    found = []
    for loop, interval in settings.LOOPS.items():
        known = [beats[name] for name in (loop, STARTED) if name in beats]
        is_on_time = not known or any(clock.is_fresh(moment, stalled_after(interval)) for moment in known)
        found.append(LoopStatus(loop, beats.get(loop), is_stalled=not is_on_time))
    return found


def stalled_banner(user: User) -> str | None:
    stalled = [loop for loop in loop_statuses() if loop.is_stalled]
    if not stalled:
        return None
    effect = "Background work has stalled, so jobs, costs and alerts may be out of date."
    if not is_admin(user):
        return f"{effect} Tell an admin."
    others = f" and {len(stalled) - 1} more" if len(stalled) > 1 else ""
    return f"{effect} Late: {stalled[0]}{others}. Run “gpuplatform doctor” on the server."
