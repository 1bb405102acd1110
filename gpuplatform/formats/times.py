"""Columns of times, all with one order of day, month and year."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from decimal import Decimal

from gpuplatform.formats.dates import DATE_ORDERS, date_readings, is_day_first_by_custom
from gpuplatform.formats.sheets import Ambiguous, RawCell

# Narrower than `fromisoformat`, which reads 09.30 as nine o'clock and 0.3 seconds.
_ISO = re.compile(
    r"(\d{4}-\d\d-\d\d[T ]\d\d(:\d\d(:\d\d([.,]\d+)?)?)?|\d{8}T\d{4}(\d\d)?)(Z|[+-]\d\d(:?\d\d)?)?", re.ASCII
)
_CLOCK = re.compile(
    r"(?:(?<=\d)t|(?<=[ ,]))(?P<hour>\d\d?)(?P<mark>:|\.(?=[\d.]+(?: ?[ap]m)?$))(?P<minute>\d\d)"
    r"(?:(?P=mark)(?P<second>\d\d(?:[.,]\d+)?))?(?![\d.:]) ?(?:(?P<half>[ap])\.? ?m\.?)? ?"
    r"(?P<utc>z|utc|gmt)? ?(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?(?: utc)?)?(?= |$)",
    re.ASCII,
)
_COUNT = re.compile(r"\d{1,13}([.,]\d+)?", re.ASCII)
_YEARS = range(1990, 2200)
# For those years, a spreadsheet's days, Unix seconds and Unix milliseconds are ranges that do not meet.
_DAYS = range(31_412, 109_575)
_SECONDS = range(630_000_000, 7_300_000_000)
_LONGEST = 80
_EXAMPLE = "Write it like 2026-03-14T09:30:00Z"
_NOT_A_TIME = f"is not a date and time. {_EXAMPLE}"
JOIN_COLUMNS = f"If date and time have separate columns, join them in one. {_EXAMPLE}"
_NO_DATE = f"has no date. {JOIN_COLUMNS}"
_ZONE_NAME = re.compile(r"[a-z]{2,5}|[a-z]+/\S+")


class Times:
    """Gives UTC, or raises ValueError with the rest of a sentence. With no offset, a time is in `zone`."""

    def __init__(
        self, columns: Sequence[Iterable[RawCell]], zone: tzinfo, order: str = "", from_1904: bool = False
    ) -> None:
        self._zone, self._is_chosen = zone, bool(order)
        self._day_zero = datetime.fromisoformat("1904-01-01" if from_1904 else "1899-12-30")
        self._has_typed_cells = any(isinstance(cell, datetime) for cells in columns for cell in cells)
        texts = (cell for cells in columns for cell in cells if isinstance(cell, str))
        days = dict.fromkeys(_split(text)[0] for text in texts if not _needs_no_order(text))
        self._orders = [order] if order else _orders_that_fit(list(days))
        self._two_way = next((day for day in days if len(set(date_readings(day).values())) > 1), "")
        self._used_zone = False

    @property
    def notes(self) -> list[str]:
        notes = []
        if self._two_way and not self._is_chosen:
            order = self._orders[0]
            meaning = _in_words(date_readings(self._two_way)[order])
            notes.append(f"Dates were read {DATE_ORDERS[order]}, so {self._two_way!r} is {meaning}.")
        if self._used_zone and str(self._zone) != "UTC":
            notes.append(f"Times without an offset were read as times in {self._zone}.")
        return notes

    def __call__(self, cell: RawCell) -> datetime:
        moment = self._as_written(cell)
        if moment.year not in _YEARS:
            raise ValueError(f"is outside the years {_YEARS[0]} to {_YEARS[-1]}")
        if moment.tzinfo is None:
            self._used_zone = True
            first, second = self._zone.utcoffset(moment), self._zone.utcoffset(moment.replace(fold=1))
            if first is not None and second is not None and first != second:
                fault = "is ambiguous" if first > second else "never was"
                raise ValueError(f"{fault}, as the clocks of {self._zone} changed then. Add its offset")
            moment = moment.replace(tzinfo=self._zone)
        return moment.astimezone(UTC)

    def _as_written(self, cell: RawCell) -> datetime:
        if isinstance(cell, datetime):
            return cell
        text = str(cell)
        if _ISO.fullmatch(text):
            try:
                return datetime.fromisoformat(text)
            except ValueError:
                raise ValueError(_NOT_A_TIME) from None
        if _COUNT.fullmatch(text):
            return self._from_count(float(text.replace(",", ".")))
        day, clock = _split(text)
        if not date_readings(day):
            raise ValueError(_why_unread(text))
        if clock is None:
            raise ValueError(f"has no time of day. {JOIN_COLUMNS}")
        return datetime.combine(self._date(day), _time_of_day(clock))

    def _from_count(self, count: float) -> datetime:
        if int(count) in _DAYS:
            return self._day_zero + timedelta(seconds=round(count * 86_400))
        for seconds in (count, count / 1000):
            if int(seconds) in _SECONDS:
                return datetime.fromtimestamp(seconds, UTC)
        raise ValueError(_NO_DATE if 0 < count < 1 else _NOT_A_TIME)  # A spreadsheet's time is part of a day.

    def _date(self, day: str) -> date:
        readings = date_readings(day)
        if self._has_typed_cells and len(readings) < len(DATE_ORDERS):
            raise ValueError(
                "is text among date cells, so the spreadsheet may have swapped day and month in those. "
                "Import the file that it was made from, or make them all dates"
            )
        fitting = {order: readings[order] for order in self._orders if order in readings}
        if not fitting:
            cause = "as was chosen (--date-order)" if self._is_chosen else "as the file's other dates are"
            raise ValueError(f"is not written {DATE_ORDERS[self._orders[0]]}, {cause}")
        if len(set(fitting.values())) > 1:
            both = " or ".join(f"{_in_words(meaning)} ({order})" for order, meaning in fitting.items())
            raise Ambiguous(f"is ambiguous: it may be {both}. Choose the date order (--date-order)")
        return next(iter(fitting.values()))


def is_whole_day(cell: RawCell) -> bool:
    """A spreadsheet's date, which is midnight only if others in its column have a time of day."""
    if isinstance(cell, datetime):
        return cell.time() == time()
    text = str(cell).replace(",", ".")
    return bool(_COUNT.fullmatch(text)) and Decimal(text) % 1 == 0 and int(Decimal(text)) in _DAYS


def _needs_no_order(text: str) -> bool:
    return bool(_ISO.fullmatch(text) or _COUNT.fullmatch(text))


def _orders_that_fit(days: list[str]) -> list[str]:
    """Those that fit every date. If none does, the best one, so that the odd dates out are named."""
    days = [day for day in days if date_readings(day)]
    fits = Counter(order for day in days for order in date_readings(day))
    orders = [order for order in DATE_ORDERS if fits[order] == len(days)]
    two_way = [day for day in days if len(set(date_readings(day).values())) > 1]
    if "dmy" in orders and all(map(is_day_first_by_custom, two_way)):
        return ["dmy"]
    return orders or [fits.most_common(1)[0][0]]


def _split(text: str) -> tuple[str, re.Match[str] | None]:
    """Its date, and its time of day, which may stand before the year."""
    text = unicodedata.normalize("NFKC", text).lower() if len(text) <= _LONGEST else ""
    clock = _CLOCK.search(text)
    if clock:
        text = f"{text[: clock.start()]} {text[clock.end() :]}"
    return text.strip(" ,"), clock


def _why_unread(text: str) -> str:
    day, clock = _split(f" {text}")
    if clock is None:
        return _NOT_A_TIME
    if not day:
        return _NO_DATE
    word, _, rest = clock.string[clock.end() :].strip().partition(" ")
    if _ZONE_NAME.fullmatch(word) and date_readings(f"{clock.string[: clock.start()]} {rest}"):
        return "names its time zone, and many such names mean several. Write its offset instead, like -08:00"
    return _NOT_A_TIME


def _time_of_day(clock: re.Match[str]) -> time:
    hour = int(clock["hour"])
    if clock["half"] and not 1 <= hour <= 12:
        raise ValueError(_NOT_A_TIME)
    if clock["half"]:
        hour = hour % 12 + (12 if clock["half"] == "p" else 0)
    offset = "Z" if clock["utc"] else ""
    if clock["sign"]:
        offset = f"{clock['sign']}{clock['hours']:0>2}:{clock['minutes'] or '00'}"
    try:
        return time.fromisoformat(f"{hour:02}:{clock['minute']}:{clock['second'] or '00'}{offset}")
    except ValueError:
        raise ValueError(_NOT_A_TIME) from None


def _in_words(day: date) -> str:
    return f"{day.day} {day:%B %Y}"
