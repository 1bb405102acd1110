"""Fields for values as people write them."""

from collections.abc import Iterable
from decimal import Decimal
from typing import Any
from unicodedata import normalize

from rest_framework import serializers

from gpuplatform.core.money import parse_dollars


class Choice(serializers.ChoiceField):
    """One of a few words, in any case."""

    def __init__(self, choices: Iterable[str], **kwargs: Any) -> None:
        super().__init__(list(choices), **kwargs)

    def to_internal_value(self, data: Any) -> Any:
        for choice in self.choices:
            if str(choice).lower() == str(data).strip().lower():
                return choice
        raise serializers.ValidationError(
            f"'{str(data)[:60]}' is not known. Use one of: {', '.join(map(str, self.choices))}."
        )


class Name(serializers.CharField):
    """macOS writes an accent apart from its letter, which would make a second name that looks the same."""

    def to_internal_value(self, data: Any) -> str:
        return normalize("NFC", super().to_internal_value(data))


class Dollars(serializers.DecimalField):
    """An exact amount, in any spelling that `parse_dollars` takes."""

    def __init__(self, max_digits: int = 14, decimal_places: int = 6, **kwargs: Any) -> None:
        super().__init__(max_digits, decimal_places, **{"min_value": Decimal(0), **kwargs})

    def to_internal_value(self, data: Any) -> Decimal:
        try:
            return super().to_internal_value(parse_dollars(str(data)))
        except ValueError as error:
            raise serializers.ValidationError(str(error)) from None
