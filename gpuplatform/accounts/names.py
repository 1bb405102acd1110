"""What users, teams, cost owners and time zones may be called, in a form and in a file alike."""

import re
from functools import cache
from typing import Any
from unicodedata import normalize
from zoneinfo import available_timezones

from django.core.exceptions import ValidationError
from django.core.validators import RegexValidator
from django.db.models import Q

from gpuplatform.formats.spelling import nearest

# A team's name is one segment of a URL, so it holds nothing that ends or escapes one, and is never `..`.
validate_team_name = RegexValidator(
    r"\A[^\W_][^\x00-\x1f\x7f-\x9f/\\?#%]*\Z",
    "A team's name is part of its address. Start it with a letter or digit and leave out %% / \\ ? and #, "
    "as in ml-search.",  # Django formats the message, hence the doubled percent sign
)

validate_cost_owner_name = RegexValidator(
    r"\A[^\x00-\x1f\x7f-\x9f]+\Z", "Write a cost owner's name on one line, as in search/ranking."
)


def clean_name(row: Any, name: str) -> str:
    """The name as this user, team or cost owner will store it. Raises ValidationError.

    No other may have a name that differs only in case, or in how its accents are encoded.
    """
    is_user = hasattr(row, "USERNAME_FIELD")
    column = row.USERNAME_FIELD if is_user else "name"
    name = row.normalize_username(name) if is_user else normalize("NFC", name)
    row._meta.get_field(column).run_validators(name)
    alike = Q(**{f"{column}__iexact": name}) | Q(**{f"{column}__iexact": normalize("NFD", name)})
    if others := row._meta.base_manager.filter(alike).exclude(pk=row.pk).order_by():
        kind = row._meta.verbose_name
        raise ValidationError(f"That name is taken: there is already a {kind} {others[0]}.")
    return name


def check_email_is_free(user: Any, email: str) -> None:
    """Single sign-on and `sky launch` recognise nobody by an address that two users share."""
    if others := user._meta.base_manager.filter(email__iexact=email).exclude(pk=user.pk):
        raise ValidationError(f"{others[0]} has this address. Give each user their own.")


def time_zone_named(name: str) -> str:
    """The zone's name in its proper case."""
    zones = {zone.lower(): zone for zone in time_zones()}
    if name.lower() not in zones:
        meant = nearest(name, zones.values())
        fix = f"Did you mean '{meant}'?" if meant else "Use a name such as UTC or Europe/Berlin."
        raise ValidationError(f"'{name}' is not a time zone. {fix}")
    return zones[name.lower()]


@cache
def time_zones() -> list[str]:
    return sorted(available_timezones() - {"Factory", "localtime"})


def validate_workspace(name: str) -> None:
    """By SkyPilot's rule for a workspace's name."""
    if not re.fullmatch(r"[a-z]([-_a-z0-9]*[a-z0-9])?", name):
        raise ValidationError(
            "Use lower-case letters, digits, - and _. Start with a letter, and end with a letter or digit."
        )
