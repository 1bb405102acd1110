"""Finance's exchange rates: `EUR=1.08`, or `EUR:2026-11=1.08` where a load has several months. Pure."""

import re
from collections.abc import Collection
from datetime import date
from decimal import Decimal

from gpuplatform.core.problems import Problem, Refusal
from gpuplatform.formats.spelling import shown

Rates = dict[tuple[str, str], Decimal]  # by currency and month, which may be empty

_RATE = re.compile(r"([A-Z]{3})(?::(\d{4}-\d\d))?=(\d{1,3}(?:\.\d{1,12})?)", re.ASCII)


def parse_rates(text: str) -> Rates:
    rates: Rates = {}
    for word in re.sub(r"\s*=\s*", "=", text.upper()).split():
        match = _RATE.fullmatch(word.rstrip(",;"))
        if not match or match[1] == "USD" or not Decimal(match[3]):
            raise _refusal(f"{shown(word)} is not a rate. Write EUR=1.08 if one euro is 1.08 dollars.")
        key = match[1], match[2] or ""
        if key in rates:
            raise _refusal(f"{match[1]} has two rates. Give one for each month, as in EUR:2026-11=1.08.")
        rates[key] = Decimal(match[3])
    return rates


def rate_for(rates: Rates, currency: str, month: date, months: Collection[date]) -> Decimal:
    """`months` are all that the load has in this currency."""
    if currency == "USD":
        return Decimal(1)
    if rate := rates.get((currency, f"{month:%Y-%m}")):
        return rate
    if len(months) == 1 and (rate := rates.get((currency, ""))):
        return rate
    name = currency if len(months) == 1 else f"{currency}:{month:%Y-%m}"
    raise _refusal(
        f"The bill for {month:%B %Y} is in the currency {currency}, and costs are kept in USD. "
        f"Give that month's rate (--rate) as {name}=RATE, in dollars for one {currency}."
    )


def _refusal(message: str) -> Refusal:
    return Refusal(Problem("currency", message, "rates"))
