"""What a budget's amount and thresholds may be, for the page, the API and the organisation file."""

from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from django.core.exceptions import ValidationError
from rest_framework import serializers

from gpuplatform.accounts.orgfile.fields import Dollars

HIGHEST_THRESHOLD = 1000
MAX_THRESHOLDS = 20
OWNERS = ("team", "user", "cost_owner", "organisation")
ONE_OWNER = "A budget has one owner. Give exactly one of team, user, cost_owner and organisation: true."


def validate_amount(usd: Decimal) -> None:
    if usd <= 0:
        raise ValidationError("Write an amount above 0, such as 10000.", "min_value")


def read_thresholds(written: Iterable[Any]) -> list[int]:
    """In order, each once."""
    found = set()
    for item in written:
        text = str(item).strip().removesuffix("%").strip().removesuffix(".0")
        if not (text.isdecimal() and len(text) < 5 and 1 <= int(text) <= HIGHEST_THRESHOLD):
            raise ValidationError(
                f"A threshold is a whole percentage from 1 to {HIGHEST_THRESHOLD}, not '{str(item)[:20]}'.",
                "invalid_threshold",
            )
        found.add(int(text))
    if len(found) > MAX_THRESHOLDS:
        raise ValidationError(f"A budget has at most {MAX_THRESHOLDS} thresholds.", "too_many")
    return sorted(found)


class Amount(Dollars):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(max_digits=18, min_value=None, validators=[validate_amount], **kwargs)


class Thresholds(serializers.ListField):
    child = serializers.IntegerField(min_value=1, max_value=HIGHEST_THRESHOLD)  # for the schema

    def run_child_validation(self, data: Any) -> list[int]:
        """As a whole, so that a problem is at `thresholds` itself."""
        try:
            return read_thresholds(data)
        except ValidationError as error:
            raise serializers.ValidationError(error.messages, error.code) from None
