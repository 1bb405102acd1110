"""Which limits hold for a job. Key by key, a user's own come before the team's, then the organisation's."""

from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from typing import Any

from django.db.models import Q

from jobs.limits.models import DEFAULT_OF, Limits


@dataclass(frozen=True)
class Caps:
    """What may be held at once. None is no cap."""

    max_gpus: Decimal | None = None
    max_usd_per_hour: Decimal | None = None


@dataclass(frozen=True)
class InForce:
    max_duration: timedelta | None  # the ceiling
    default_duration: timedelta | None  # what a job that names none gets; never above the ceiling
    max_cost: Decimal | None
    default_cost: Decimal | None
    approval_over_usd_per_hour: Decimal | None
    team_caps: Caps  # The organisation's caps hold for each team that has none of its own.
    user_caps: Caps  # These hold beside the team's.


def in_force(team_id: int | None, user_id: int | None = None) -> InForce:
    """In one query."""
    wanted = Q(team=None, user=None) | Q(team=team_id, user=None) | Q(team=None, user=user_id)
    rows = sorted(Limits.objects.filter(wanted), key=lambda row: (not row.user_id, not row.team_id))
    of_job = {key: _first(rows, key) for key in (*DEFAULT_OF, "approval_over_usd_per_hour")}
    for key, default_key in DEFAULT_OF.items():
        of_job[default_key] = min(filter(None, [_first(rows, default_key), of_job[key]]), default=None)
    return InForce(
        **of_job,
        team_caps=_caps([row for row in rows if not row.user_id]),
        user_caps=_caps([row for row in rows if row.user_id]),
    )


def _first(rows: list[Limits], key: str) -> Any:
    return next((getattr(row, key) for row in rows if getattr(row, key) is not None), None)


def _caps(rows: list[Limits]) -> Caps:
    return Caps(_first(rows, "max_gpus"), _first(rows, "max_usd_per_hour"))
