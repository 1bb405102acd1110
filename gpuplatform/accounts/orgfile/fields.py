"""Fields for values as people write them."""

import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Any
from unicodedata import normalize

from rest_framework import serializers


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
    """An exact amount: 2.50, $2.50, 10 000 USD, 10,000.00. `2,50` and `10,000` could mean two things."""

    def __init__(self, max_digits: int = 14, decimal_places: int = 6, **kwargs: Any) -> None:
        super().__init__(max_digits, decimal_places, **{"min_value": Decimal(0), **kwargs})

    def to_internal_value(self, data: Any) -> Decimal:
        text = str(data).strip().removeprefix("$").removeprefix("USD").removesuffix("USD").strip()
        if re.fullmatch(r"\d{1,3}(\s\d{3})+(\.\d+)?", text):
            text = "".join(text.split())
        if re.fullmatch(r"\d{1,3}((,\d{3})+\.\d+|(,\d{3}){2,})", text):
            text = text.replace(",", "")
        if not re.fullmatch(r"-?(\d[\d_]*\.?\d*|\.\d+)", text):
            raise serializers.ValidationError(
                f"'{text[:60]}' is not a plain amount of dollars. Write it like 10000 or 2.50, with no comma."
            )
        return super().to_internal_value(text)
