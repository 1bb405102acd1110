"""Stored times and a clock that may have been set back.

A time that was stored while the clock ran ahead lies in the future. It is never fresh, and is soon pulled
back. Otherwise all work would wait until the clock had caught up with it.
"""

from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

SKEW = timedelta(seconds=10)  # The clocks of two machines may differ by this much.
NO_TIME = timedelta(0)


def is_future(moment: datetime) -> bool:
    return moment > timezone.now() + SKEW


def is_fresh(moment: datetime | None, max_age: timedelta) -> bool:
    return moment is not None and moment > timezone.now() - max_age and not is_future(moment)


def future(field: str, by: timedelta = NO_TIME) -> Q:
    """The rows in which the field lies further ahead than `by`."""
    return Q(**{f"{field}__gt": timezone.now() + by + SKEW})


@transaction.atomic
def pull_back(rows: QuerySet[Any], field: str, longest: timedelta = NO_TIME, to: timedelta = NO_TIME) -> None:
    """Where the field lies further ahead than it ever should, set it to now, plus `to`."""
    # A row that someone holds is left for the next round: waiting for many rows invites a deadlock.
    ahead = rows.filter(future(field, longest)).select_for_update(skip_locked=True, no_key=True, of=["self"])
    # As a subquery, a planner with old statistics would run it again for every row.
    ids = list(ahead.values_list("pk", flat=True))
    rows.filter(pk__in=ids).update(**{field: timezone.now() + to})
