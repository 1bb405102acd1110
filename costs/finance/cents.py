"""Whole cents for a statement. Pure."""

from collections.abc import Sequence
from decimal import ROUND_FLOOR, ROUND_HALF_UP, Decimal

from gpuplatform.core.money import CENT


def to_cents(amount: Decimal) -> Decimal:
    return amount.quantize(CENT, ROUND_HALF_UP) + 0  # the addition turns -0.00 into 0.00


def share_out(amounts: Sequence[Decimal], total: Decimal | None = None) -> list[Decimal]:
    """Round so that the parts add up to the rounded total: the largest remainders get the odd cents.

    Three lines of $0.334 make $1.00, as 0.34, 0.33 and 0.33. `total` is their sum, if that has been
    rounded up or down already.
    """
    if total is None:
        total = to_cents(sum(amounts, Decimal(0)))
    lines = [amount.quantize(CENT, ROUND_FLOOR) for amount in amounts]
    odd_cents = int((total - sum(lines)) / CENT)
    by_remainder = sorted(range(len(lines)), key=lambda index: lines[index] - amounts[index])
    for index in by_remainder[:odd_cents]:
        lines[index] += CENT
    return lines


def share_out_by_group(groups: Sequence[Sequence[Decimal]]) -> list[Decimal]:
    """The groups' amounts in order, rounded so that each group too is within a cent of its exact sum."""
    totals = share_out([sum(group, Decimal(0)) for group in groups])
    return [line for group, total in zip(groups, totals, strict=True) for line in share_out(group, total)]
