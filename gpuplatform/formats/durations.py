"""Lengths of time as people write them: 10h, 1h30, 1.5 hours, 90min, 1:30:00 or Slurm's 2-12:00:00."""

import re
from datetime import timedelta
from decimal import Decimal

from gpuplatform.formats.spelling import shown

LONGEST = timedelta(days=3650)
_SECONDS = {"w": 7 * 86400, "d": 86400, "h": 3600, "m": 60, "s": 1}
_UNIT = r"w(?:eeks?|ks?)?|d(?:ays?)?|h(?:ours?|rs?)?|m(?:inutes?|ins?)?|s(?:econds?|ecs?)?"
_PART = re.compile(rf"([0-9]+(?:\.[0-9]+)?|\.[0-9]+) ?({_UNIT})(?![a-z])(?:,? and |, | )?")
_CLOCK = re.compile(r"(?:([0-9]+)-)?([0-9]+):([0-5][0-9]):([0-5][0-9])")
_NEXT_UNIT = {"d": "h", "h": "m", "m": "s"}


def parse_duration(written: str) -> timedelta:
    """Raises ValueError where people could mean two things, as with 10, 1:30 and 1M."""
    text = " ".join(written.split())
    if re.fullmatch(r"[0-9]{1,9}(\.[0-9]{1,9})?", text) and Decimal(text):
        raise ValueError(f"{shown(text)} has no unit. Write {text}h for hours, or use s, m or d.")
    if clock := re.fullmatch(r"([0-9]{1,9}):([0-5][0-9])", text):
        first, second = clock.groups()
        raise ValueError(f"{shown(text)} has two readings. Write {first}h{second}m or {first}m{second}s.")
    if re.fullmatch(r"[0-9.]+ ?M", text):
        raise ValueError(f"{shown(text)} could be minutes or months. Use m for minutes, or d for days.")
    seconds = _seconds(text.lower()) if len(text) <= 60 else None
    if seconds is None or not 1 <= seconds <= LONGEST.total_seconds():
        raise ValueError(
            f"{shown(text)} is not a time from 1s to {LONGEST.days}d. Write it like 90m, 10h, 1h30m or 7d."
        )
    return timedelta(seconds=round(seconds))


def _seconds(text: str) -> Decimal | None:
    if clock := _CLOCK.fullmatch(text):
        parts = zip(clock.groups("0"), "dhms", strict=True)
        return Decimal(sum(int(number) * _SECONDS[unit] for number, unit in parts))
    total, unit, position = Decimal(0), "", 0
    while part := _PART.match(text, position):
        if unit and _SECONDS[part[2][0]] >= _SECONDS[unit]:
            return None
        unit, position = part[2][0], part.end()
        total += Decimal(part[1]) * _SECONDS[unit]
    rest = text[position:]
    if not rest:
        return total
    # The 30 of 1h30 is in the next smaller unit.
    if unit in _NEXT_UNIT and re.fullmatch("[0-9]{1,2}", rest):
        seconds = int(rest) * _SECONDS[_NEXT_UNIT[unit]]
        return total + seconds if seconds < _SECONDS[unit] else None
    return None


def format_duration(duration: timedelta) -> str:
    """In whole seconds, as `parse_duration` reads it and as every cloud takes it in a label: 1h30m."""
    left, text = int(duration.total_seconds()), ""
    for unit in "dhms":
        count, left = divmod(left, _SECONDS[unit])
        if count:
            text += f"{count}{unit}"
    return text or "0s"
