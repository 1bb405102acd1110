"""Exact dollars, and how they are read and written."""

import re
from collections.abc import Iterable
from decimal import ROUND_HALF_UP, Decimal

MICRO = Decimal("0.000001")
CENT = Decimal("0.01")
CURRENCY_MARKS = ("US$", "$", "USD")

_GROUPED = re.compile(r"\d{1,3}((\s\d{3})+(\.\d+)?|(,\d{3})+\.\d+|(,\d{3}){2,})")
_PLAIN = re.compile(r"-?(\d[\d_]*\.?\d*|\.\d+)")


def parse_dollars(text: str) -> Decimal:
    """Takes 2.50, $2.50, 10 000 USD and 10,000.00. Raises ValueError where a comma has two readings: 2,50."""
    text = without_units(text, CURRENCY_MARKS)
    if _GROUPED.fullmatch(text):
        text = re.sub(r"[\s,]", "", text)
    if not _PLAIN.fullmatch(text):
        raise ValueError(
            f"'{text[:60]}' is not a plain amount of dollars. Write it like 10000 or 2.50, with no comma."
        )
    return Decimal(text)


def without_units(text: str, units: Iterable[str]) -> str:
    for unit in units:
        text = text.strip().removeprefix(unit).removesuffix(unit)
    return text.strip()


def to_micro(amount: Decimal) -> Decimal:
    return amount.quantize(MICRO, ROUND_HALF_UP)


def plain(number: Decimal) -> str:
    """A number without exponent or trailing zeros: 8, 0.5, 1200."""
    return f"{number.normalize():f}"


def decimal_string(number: Decimal) -> str:
    """For API and CSV: every digit that counts, and at least two decimals."""
    whole, _, fraction = plain(number).partition(".")
    return f"{whole}.{fraction:0<2}"


def dollars(amount: Decimal | None) -> str:
    """For people: cents, but a small cost never reads as free and an unknown one never as zero."""
    if amount is None:
        return "unpriced"
    size = abs(amount)
    sign = "-" if amount < 0 else ""
    if 0 < size < CENT:
        return f"{sign}<$0.01"
    return f"{sign}${size.quantize(CENT, ROUND_HALF_UP):,}"
