"""When to try again. Pure."""

from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime

FIRST_PAUSE = timedelta(seconds=10)
LONGEST_PAUSE = timedelta(hours=1)
RETRY_WINDOW = timedelta(days=1)
JITTER = 0.2


def next_try(
    failures: int, queued_at: datetime, now: datetime, asked: timedelta | None, chance: float = 0
) -> datetime | None:
    """Pauses double, and last as long as the receiver asked. The last try is at the day's end.

    `chance`, from 0 to 1, shortens the pause, so that messages which failed together do not return together.
    """
    last_try = queued_at + RETRY_WINDOW
    if now >= last_try:
        return None
    pause: timedelta = min(FIRST_PAUSE * 2 ** min(failures - 1, 20), LONGEST_PAUSE) * (1 - JITTER * chance)
    return min(now + max(pause, asked or pause), last_try)


def read_retry_after(header: str, now: datetime) -> timedelta | None:
    """Seconds or an HTTP date. None if it is neither."""
    text = header.strip()
    if text.isascii() and text.isdecimal():
        return timedelta(seconds=min(float(text), RETRY_WINDOW.total_seconds()))
    try:
        moment = parsedate_to_datetime(text)
        return min(max(moment.replace(tzinfo=moment.tzinfo or UTC) - now, timedelta(0)), RETRY_WINDOW)
    except (ValueError, OverflowError):
        return None
