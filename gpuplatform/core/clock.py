"""Comparing stored times with a clock that may have been set back.

A time that was stored while the clock ran ahead lies in the future. It is never fresh and holds no lease.
Otherwise all work would wait until the clock had caught up with it.
"""

from datetime import datetime, timedelta

from django.db.models import Q
from django.utils import timezone

SKEW = timedelta(seconds=10)  # The clocks of two machines may differ by this much.


def is_future(moment: datetime) -> bool:
    return moment > timezone.now() + SKEW


def is_fresh(moment: datetime | None, max_age: timedelta) -> bool:
    return moment is not None and moment > timezone.now() - max_age and not is_future(moment)


def fresh(field: str, max_age: timedelta) -> Q:
    """`is_fresh` as a filter. Its negation also matches the rows in which the field is null."""
    return _between(field, -max_age, SKEW)


def leased(field: str, longest: timedelta) -> Q:
    """The rows whose lease still holds. One that ends later than `longest` from now cannot be real."""
    return _between(field, timedelta(0), longest + SKEW)


def _between(field: str, after: timedelta, until: timedelta) -> Q:
    now = timezone.now()
    return Q(**{f"{field}__gt": now + after, f"{field}__lte": now + until})
