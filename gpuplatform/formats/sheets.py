"""Rows of cells under a header, whichever kind of file held them."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from enum import Enum
from itertools import islice

RawCell = str | Decimal | datetime  # Only a workbook has cells that are not text.
RawRow = tuple[int, list[RawCell]]  # with its line, counted from 1

_ROWS_ABOVE_HEADER = 50


class Ambiguous(ValueError):
    """A cell has several readings, and an option would settle it for the whole column."""


class Cell(Enum):
    TEXT = "text"  # str
    NUMBER = "number"  # Decimal
    TIME = "time"  # datetime, in UTC
    FLAG = "flag"  # bool


@dataclass(frozen=True)
class Column:
    name: str
    cell: Cell = Cell.TEXT
    required: bool = False  # The header must name it, and no cell of it may be empty.
    aliases: tuple[str, ...] = ()  # The first that the header has is read.
    units: tuple[str, ...] = ()  # may stand before or after a number: "$", "%"
    blanks: tuple[str, ...] = ()  # lower-case texts that mean no value, which even a required cell may hold

    @property
    def keys(self) -> list[str]:
        return [header_key(name) for name in (self.name, *self.aliases)]

    def is_in(self, header: Iterable[str]) -> bool:
        return not set(self.keys).isdisjoint(map(header_key, header))


@dataclass(frozen=True)
class Sheet:
    header_line: int
    header: list[str]
    rows: Iterator[RawRow]  # those under the header, to be read once
    separator: str = ""  # A workbook has none.
    text: str = ""  # the whole of a text file
    encoding_is_guessed: bool = False
    counts_days_from_1904: bool = False


def header_key(name: str) -> str:
    """`Job ID`, `job-id` and `job_id` are one name. So are `utilization` and `Utilization (%)`."""
    return re.sub(r"[(\[](?:%|\$|usd)[)\]]|[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


def find_header(rows: Iterable[RawRow], columns: Sequence[Column]) -> tuple[int, int, list[str]]:
    """The first row that names the most columns: how many it names, its line and its cells."""
    wanted = [set(column.keys) for column in columns]
    best: tuple[int, int, list[str]] = (-1, 1, [])
    for line, cells in islice(rows, _ROWS_ABOVE_HEADER):
        names = [str(cell) for cell in cells]
        keys = set(map(header_key, names))
        named = sum(not keys.isdisjoint(each) for each in wanted)
        if named > best[0]:
            best = named, line, names
    return best
