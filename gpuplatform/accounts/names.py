"""What teams, cost owners and time zones may be called."""

from functools import cache
from zoneinfo import available_timezones

from django.core.exceptions import ValidationError
from django.core.validators import RegexValidator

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
