"""Exact dollars, and how they are written."""

from decimal import ROUND_HALF_UP, Decimal

MICRO = Decimal("0.000001")
CENT = Decimal("0.01")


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
        return f"{sign}${plain(to_micro(size))}"
    return f"{sign}${size.quantize(CENT, ROUND_HALF_UP):,}"
