"""When to try again. Pure."""

from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime

FIRST_PAUSE = timedelta(seconds=10)
LONGEST_PAUSE = timedelta(hours=1)
PATIENCE = timedelta(days=1)


def next_try(failures: int, queued_at: datetime, now: datetime, asked: timedelta | None) -> datetime | None:
    """Pauses double, and last as long as the receiver asked. The last try is at the day's end."""
    last_try = queued_at + PATIENCE
    if now >= last_try:
        return None
    pause: timedelta = min(FIRST_PAUSE * 2 ** min(failures - 1, 20), LONGEST_PAUSE)
    return min(now + max(pause, asked or pause), last_try)


def read_retry_after(header: str, now: datetime) -> timedelta | None:
    """Seconds or an HTTP date. None if it is neither."""
    text = header.strip()
    if text.isascii() and text.isdecimal():
        return timedelta(seconds=min(float(text), PATIENCE.total_seconds()))
    try:
        moment = parsedate_to_datetime(text)
        return min(max(moment.replace(tzinfo=moment.tzinfo or UTC) - now, timedelta(0)), PATIENCE)
    except (ValueError, OverflowError):
        return None
