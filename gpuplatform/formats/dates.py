"""What a written date can mean, in each order of day, month and year."""

import re
from datetime import date
from functools import cache, lru_cache

from babel.dates import get_day_names, get_month_names

DATE_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
# No two of these give one name to different months.
_LANGUAGES = ("en", "en_GB", "da", "de", "es", "fr", "it", "nl", "pl", "pt", "sv")
_FILLERS = {"st", "nd", "rd", "th", "of", "at", "de", "um", "à", "年", "月", "日"}
_PART = re.compile(r"[0-9]+|[^\s0-9,./-]+")


@lru_cache(maxsize=8192)
def date_readings(text: str) -> dict[str, date]:
    """By each order that fits the lower-case text. One that only has one meaning fits every order."""
    months, weekdays = _names()
    parts = [part for part in _PART.findall(text) if part not in _FILLERS]
    if len(parts) == 4 and parts[0] in weekdays:
        del parts[0]
    if len(parts) != 3:
        return {}
    readings = {}
    for order in DATE_ORDERS:
        day, month, year = (parts[order.index(letter)] for letter in "dmy")
        if len(day) <= 2 and len(year) in (2, 4):
            try:
                century = 2000 if len(year) == 2 else 0
                readings[order] = date(century + int(year), months.get(month) or int(month), int(day))
            except (ValueError, OverflowError):
                continue
    is_spelled_out = not all(map(str.isdigit, parts)) or len(parts[0]) == 4
    if is_spelled_out and len(readings) == 1:
        return dict.fromkeys(DATE_ORDERS, *readings.values())
    return readings


def is_day_first_by_custom(text: str) -> bool:
    """Nobody writes 01.02.2026 for 2 January, or 14-Mar-26 for a day in 2014."""
    return bool(re.search(r"\b\d\d?\. ?\d\d?\. ?\d{4}|\b\d\d?\W+[^\W\d]{3,}\W+\d\d\b", text))


@cache
def _names() -> tuple[dict[str, int], set[str]]:
    months: dict[str, int] = {}
    weekdays: set[str] = set()
    for language in _LANGUAGES:
        for width in ("wide", "abbreviated"):
            for number, name in get_month_names(width, locale=language).items():
                months[name.lower().rstrip(".")] = number
            weekdays |= {name.lower().rstrip(".") for name in get_day_names(width, locale=language).values()}
    return months, weekdays
