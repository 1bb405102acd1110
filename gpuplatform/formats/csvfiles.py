"""CSV as people save it: any separator, rows above the header, any case, empty rows."""

import csv
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, tzinfo
from enum import Enum
from functools import lru_cache
from itertools import islice
from typing import Any

from gpuplatform.core.problems import Problem, Refusal
from gpuplatform.formats import textfiles
from gpuplatform.formats.csvcells import NumberReader, TimeReader, read_flag, read_id, read_text

MAX_PROBLEMS = 20
_SEPARATORS = ",;\t|"
_ROWS_ABOVE_HEADER = 50
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # .xlsx and .ods; .xls
_TOTALS = {"total", "totals", "grand total", "sum"}


class Cell(Enum):
    TEXT = "text"  # str
    ID = "id"  # str, which a spreadsheet may have taken for a number
    NUMBER = "number"  # Decimal
    TIME = "time"  # datetime, in UTC
    FLAG = "flag"  # bool


@dataclass(frozen=True)
class Column:
    name: str
    cell: Cell = Cell.TEXT
    required: bool = False  # the header must name it, and no cell of it may be empty
    aliases: tuple[str, ...] = ()
    units: tuple[str, ...] = ()  # may stand before or after a number: "$", "%"
    blanks: tuple[str, ...] = ()  # lower-case texts that mean no value, which even a required cell may hold


class Table:
    """Iterating gives each good row's line and its values, in the order of `columns`; None is no value.

    Bad rows are left out and raised together as one Refusal after the last row, or at MAX_PROBLEMS.
    `last_column_may_split` allows an unquoted separator in the last column, if that is none of `columns`.
    """

    def __init__(
        self,
        data: bytes,
        columns: Sequence[Column],
        zone: tzinfo = UTC,
        *,
        last_column_may_split: bool = False,
    ) -> None:
        self.columns, self.zone = columns, zone
        self.problems: list[Problem] = []
        if data.startswith(_WORKBOOK_MARKS):
            message = "This is a workbook or an archive. Save the sheet as CSV."
            raise Refusal(Problem("encoding", message, line=1))
        self._text = textfiles.decode(data)
        if "\0" in self._text:  # PostgreSQL cannot store it
            line = self._text.count("\n", 0, self._text.index("\0")) + 1
            message = "This line holds a NUL byte. Save the file as plain CSV."
            raise Refusal(Problem("encoding", message, line=line))
        self._separator, self.header_line, self._header = self._find_header()
        self._positions = [self._position(column) for column in columns]
        found = zip(columns, self._positions, strict=True)
        if missing := [column.name for column, at in found if column.required and at is None]:
            message = f"The header has no column {' or '.join(missing)}. {self._expected()}"
            raise Refusal(Problem("header", message, missing[0], self.header_line))
        self._may_overflow = last_column_may_split and len(self._header) - 1 not in self._positions

    @property
    def line_count(self) -> int:
        return self._text.count("\n")

    @property
    def unread_columns(self) -> list[str]:
        """For the caller to name, since one of them may be a misspelling."""
        names = (name.strip()[:60] for at, name in enumerate(self._header) if at not in self._positions)
        return [name for name in names if name]

    def reject(self, line: int, column: str | None, message: str) -> None:
        """Add a problem, such as one that the caller finds in a row while it iterates."""
        self.problems.append(Problem("bad_row", message, column, line))
        if len(self.problems) >= MAX_PROBLEMS:
            raise Refusal(self.problems)

    def __iter__(self) -> Iterator[tuple[int, list[Any]]]:
        readers = [
            (self._reader(column), position)
            for column, position in zip(self.columns, self._positions, strict=True)
        ]
        width = len(self._header)
        for line, cells in self._rows():
            if len(cells) > width and not self._may_overflow and "".join(cells[width:]).strip():
                message = f"This row has {len(cells)} cells and the header has {width}."
                self.reject(line, None, f"{message} Put a value that holds '{self._separator}' in quotes.")
                continue
            try:
                values = [None if position is None else read(cells[position]) for read, position in readers]
            except ValueError:
                self._explain(line, cells, readers)
            else:
                yield line, values
        if self.problems:
            raise Refusal(self.problems)

    def _explain(
        self, line: int, cells: list[str], readers: list[tuple[Callable[[str], Any], int | None]]
    ) -> None:
        if self._holds_no_data(line, cells):
            return
        for column, (read, position) in zip(self.columns, readers, strict=True):
            if position is None:
                continue
            try:
                read(cells[position])
            except ValueError as error:
                text = cells[position].strip()[:60]
                subject = f"{column.name} {text!r}" if text else column.name
                self.reject(line, column.name, f"{subject} {error}.")

    def _holds_no_data(self, line: int, cells: list[str]) -> bool:
        """A Markdown fence, a row of totals, or the units under the header."""
        first = next(filter(None, map(str.strip, cells)))
        return (
            first.startswith("```")
            or (first.lower().rstrip(":") in _TOTALS and "" in cells)
            or (line == self.header_line + 1 and not any(map(str.isdigit, "".join(cells))))
        )

    def _reader(self, column: Column) -> Callable[[str], Any]:
        def like_cells() -> Iterator[str]:
            """One writer spells all numbers, and all dates, of a file in one way."""
            pairs = zip(self.columns, self._positions, strict=True)
            like = [position for other, position in pairs if other.cell is column.cell]
            return (cells[at].strip() for _, cells in self._rows() for at in like if at is not None)

        readers: dict[Cell, Callable[[str], Any]] = {
            Cell.TEXT: read_text,
            Cell.ID: read_id,
            Cell.NUMBER: NumberReader(like_cells, column.units, point_is_usual=self._separator != ";"),
            Cell.TIME: TimeReader(like_cells, self.zone),
            Cell.FLAG: read_flag,
        }
        convert = readers[column.cell]

        @lru_cache(maxsize=4096)
        def read(cell: str) -> Any:
            text = cell.strip()
            if column.blanks and text.lower() in column.blanks:
                return None
            if not text and column.required:
                raise ValueError("is empty. Fill it in, or remove the row")
            return convert(text) if text else None

        return read

    def _records(self, separator: str, strict: bool) -> Iterator[tuple[int, list[str]]]:
        lines = (match[0] for match in _LINE.finditer(self._text))
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
        line = 1
        try:
            for cells in reader:
                yield line, cells
                line = reader.line_num + 1
        except csv.Error:
            message = "A quote on this line is not closed where its cell ends, or a cell is far too long."
            raise Refusal([*self.problems, Problem("bad_row", message, line=line)]) from None

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        width = len(self._header)
        for line, cells in self._records(self._separator, strict=True):
            # Files that were joined repeat their header.
            if line > self.header_line and "".join(cells).strip() and cells != self._header:
                yield line, cells if len(cells) >= width else cells + [""] * (width - len(cells))

    def _find_header(self) -> tuple[str, int, list[str]]:
        """The first row that names the most columns, under the separator that shows the most."""
        if not self._text.strip():
            raise Refusal(Problem("empty", f"The file is empty. {self._expected()}", line=1))
        candidates = [
            (separator, line, cells)
            for separator in _SEPARATORS
            for line, cells in islice(self._records(separator, strict=False), _ROWS_ABOVE_HEADER)
        ]

        def named(candidate: tuple[str, int, list[str]]) -> int:
            keys = {_key(cell) for cell in candidate[2]}
            return sum(not keys.isdisjoint(_keys(column)) for column in self.columns)

        return max(candidates, key=named)

    def _position(self, column: Column) -> int | None:
        keys = [_key(cell) for cell in self._header]
        for wanted in _keys(column):
            if keys.count(wanted) > 1:
                message = f"The header names {column.name} twice. Remove or rename one of them."
                raise Refusal(Problem("header", message, column.name, self.header_line))
            if wanted in keys:
                return keys.index(wanted)
        return None

    def _expected(self) -> str:
        return f"It needs the columns {', '.join(c.name for c in self.columns if c.required)}."


def _key(name: str) -> str:
    """`Job ID`, `job-id` and `job_id` are one name. So are `utilization` and `Utilization (%)`."""
    return re.sub(r"[(\[](?:%|\$|usd)[)\]]|[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


def _keys(column: Column) -> list[str]:
    return [_key(name) for name in (column.name, *column.aliases)]
