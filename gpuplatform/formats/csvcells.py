"""Ids, numbers, times and flags as people and spreadsheets write them.

A reader takes a cell's text and raises ValueError with the rest of a sentence: "is not a number".
Where a text has two readings it asks `column()` for the other cells, and never guesses.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from decimal import Decimal
from functools import cached_property

from gpuplatform.core.money import without_units

Cells = Callable[[], Iterable[str]]

_WHOLE_WITH_POINT = re.compile(r"\d+[.,]0+")
_SHORTENED = re.compile(r"\d([.,]\d+)?E\+\d+", re.IGNORECASE)


def read_text(text: str) -> str:
    return text if text.isascii() else unicodedata.normalize("NFC", text).replace("\xa0", " ")


def read_id(text: str) -> str:
    """`1041.0` is the id `1041`, or a file that was saved again would count twice."""
    if text.isdigit():
        return text
    if _SHORTENED.fullmatch(text):
        raise ValueError("has lost digits in a spreadsheet. Open the original with this column as text")
    return text.rstrip("0")[:-1] if _WHOLE_WITH_POINT.fullmatch(text) else read_text(text)


_TRUE = ("true", "yes", "y", "t", "1", "1.0")
_FALSE = ("false", "no", "n", "f", "0", "0.0")


def read_flag(text: str) -> bool:
    if text.lower() not in _TRUE + _FALSE:
        raise ValueError("is neither true nor false")
    return text.lower() in _TRUE


_PLAIN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,2})?", re.ASCII)
_EITHER_MARK = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # 1.234 may be a thousand times more
_GROUPS = re.compile(r"[+-]?[1-9]\d{0,2}([., '’])\d{3}(\1\d{3})*(?!\d)")
_LONGEST_NUMBER = 40


class NumberReader:
    def __init__(self, column: Cells, units: Iterable[str] = (), point_is_usual: bool = True) -> None:
        self.column, self.units, self.point_is_usual = column, tuple(units), point_is_usual

    def __call__(self, text: str) -> Decimal:
        if len(text) < 16 and text.isascii() and text.isdigit():
            return Decimal(text)
        text = self._bare(text)
        if _EITHER_MARK.fullmatch(text):
            mark = text[-4]
            usual = {"."} if mark == "." and self.point_is_usual else set()
            marks = self._decimal_marks or usual
            if len(marks) != 1:
                whole, rest = text[:-4], text[-3:]
                raise ValueError(
                    f"is ambiguous, as its '{mark}' may mark decimals or thousands. "
                    f"Write {whole}.{rest}0 or {whole}{rest}"
                )
            return Decimal(text.replace(mark, "." if mark in marks else ""))
        return Decimal(_with_point(text)[0])

    def _bare(self, text: str) -> str:
        if not text.isascii():
            text = unicodedata.normalize("NFKC", text).replace("−", "-")
        return without_units(text, self.units)

    @cached_property
    def _decimal_marks(self) -> set[str]:
        marks = set()
        for text in map(self._bare, self.column()):
            if not text.isdigit() and not _EITHER_MARK.fullmatch(text):
                try:
                    marks.add(_with_point(text)[1])
                except ValueError:
                    continue
        return marks - {""}


def _with_point(text: str) -> tuple[str, str]:
    """The number in plain form, and the decimal mark that its writer uses, if it shows."""
    if len(text) > _LONGEST_NUMBER:
        raise ValueError("is too long for a number")
    if _PLAIN.fullmatch(text):
        return text, "." if "." in text else ""
    whole, rest, mark = "", text, ""
    if groups := _GROUPS.match(text):
        whole, rest = groups[0].replace(groups[1], ""), text[groups.end() :]
        mark = {",": ".", ".": ","}.get(groups[1], "")
    plain = whole + rest.replace(",", ".")
    if not _PLAIN.fullmatch(plain) or (groups and groups[1] in rest):
        raise ValueError("is not a number")
    return plain, next((each for each in ",." if each in rest), mark)


_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    name[:length]: number for number, name in enumerate(_MONTHS.split(), 1) for length in (3, 4, 9)
}
_WRITTEN = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?P<a>\d{1,4}|[a-z]{3,9})(?P<mark>[-/., ])[-/., ]*"
    r"(?P<b>\d{1,2}|[a-z]{3,9})[-/., ]+(?P<c>\d{4}|\d{1,2})"
    r"(?:[t, ]+(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r" ?(?P<half>[ap]m)? ?(?P<utc>z|utc|gmt)?"
    r"(?:(?P<sign>[+-])(?P<offset_hours>\d\d):?(?P<offset_minutes>\d\d)?)?)?",
    re.ASCII,
)
_COUNT = re.compile(r"\d{1,13}([.,]\d+)?", re.ASCII)
_SPREADSHEET_DAY_ZERO = datetime(1899, 12, 30)  # noqa: DTZ001
_YEARS = range(1990, 2200)
_NOT_A_TIME = "is not a date and time. Write it like 2026-03-14T09:30:00Z"


class TimeReader:
    """Gives UTC. A time without an offset is taken to be in `zone`."""

    def __init__(self, column: Cells, zone: tzinfo = UTC) -> None:
        self.column, self.zone = column, zone

    def __call__(self, text: str) -> datetime:
        moment = self._as_written(text)
        if moment.year not in _YEARS:
            raise ValueError(f"is outside the years {_YEARS[0]} to {_YEARS[-1]}")
        if moment.tzinfo is None:
            moment = moment.replace(tzinfo=self.zone)
            if gap := moment.replace(fold=1).timestamp() - moment.timestamp():
                fault = "is ambiguous" if gap > 0 else "never was"
                raise ValueError(f"{fault}, as the clocks of {self.zone} changed then. Add its offset")
        return moment.astimezone(UTC)

    def _as_written(self, text: str) -> datetime:
        if ":" not in text and _COUNT.fullmatch(text):
            return _from_count(float(text.replace(",", ".")))
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            parts = _parts(text)
        if parts is None:
            raise ValueError(_NOT_A_TIME)
        year, month, day = self._date(parts["a"], parts["b"], parts["c"], dotted=parts["mark"] == ".")
        try:
            return _at_clock(year, month, day, parts)
        except ValueError:
            raise ValueError(_NOT_A_TIME) from None

    def _date(self, a: str, b: str, c: str, dotted: bool) -> tuple[int, int, int]:
        year = int(c) if len(c) == 4 else 2000 + int(c)
        if a.isalpha():
            return year, _MONTH_NUMBERS.get(a, 0), int(b) if b.isdigit() else 0
        middle = int(b) if b.isdigit() else _MONTH_NUMBERS.get(b, 0)
        if len(a) == 4:
            return int(a), middle, int(c)
        first = int(a)
        if b.isalpha() or first > 12 or first == middle:
            return year, middle, first
        if middle > 12:
            return year, first, middle
        # Wherever dates are written with dots, the day comes first.
        day_first = self._day_first or ({True} if dotted else set())
        if len(day_first) != 1:
            raise ValueError(
                f"is ambiguous, as the day may be {first} or {middle}. "
                f"Write dates year first, like {year}-{middle:02}-{first:02}"
            )
        return (year, middle, first) if True in day_first else (year, first, middle)

    @cached_property
    def _day_first(self) -> set[bool]:
        orders = set()
        for parts in map(_parts, self.column()):
            if parts and len(parts["a"]) <= 2 and parts["b"].isdigit():
                first, middle = int(parts["a"]), int(parts["b"])
                if max(first, middle) > 12:
                    orders.add(first > 12)
        return orders


def _parts(text: str) -> re.Match[str] | None:
    return _WRITTEN.fullmatch(unicodedata.normalize("NFKC", text).lower())


def _from_count(count: float) -> datetime:
    """A spreadsheet's days, or Unix seconds or milliseconds: for our years, their ranges do not meet."""
    if 32_874 <= count < 109_575:
        return _SPREADSHEET_DAY_ZERO + timedelta(seconds=round(count * 86_400))
    for seconds in (count, count / 1000):
        if 6.3e8 <= seconds < 7.3e9:
            return datetime.fromtimestamp(seconds, UTC)
    raise ValueError(_NOT_A_TIME)


def _at_clock(year: int, month: int, day: int, parts: re.Match[str]) -> datetime:
    hour, minute, second = (int(parts[name] or 0) for name in ("hour", "minute", "second"))
    if parts["half"]:
        if not 1 <= hour <= 12:
            raise ValueError
        hour = hour % 12 + (12 if parts["half"] == "pm" else 0)
    zone = UTC if parts["utc"] else None
    if parts["sign"]:
        offset = timedelta(hours=int(parts["offset_hours"]), minutes=int(parts["offset_minutes"] or 0))
        zone = timezone(offset if parts["sign"] == "+" else -offset)
    microsecond = int(f"{parts['fraction'] or '':0<6}"[:6])
    return datetime(year, month, day, hour, minute, second, microsecond, tzinfo=zone)
