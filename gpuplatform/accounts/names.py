"""What teams and cost owners may be called."""

from django.core.validators import RegexValidator

# A team's name is one segment of a URL as it stands: no slash, no space, never `..`.
validate_team_name = RegexValidator(
    r"\A[A-Za-z0-9][A-Za-z0-9._-]*\Z",
    "A team's name is part of its address. Use letters a-z, digits, '.', '-' and '_', "
    "and start with a letter or digit, as in ml-search.",
)

validate_cost_owner_name = RegexValidator(
    r"\A[^\x00-\x1f\x7f-\x9f]+\Z", "Write a cost owner's name on one line, as in search/ranking."
)
