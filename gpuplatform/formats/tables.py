"""A sheet's columns as values. Each column has one format, which must fit all its cells."""

import unicodedata
from array import array
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from typing import Any

from gpuplatform.core.bulk import batches
from gpuplatform.core.problems import MAX_PROBLEMS, Problem, Refusal
from gpuplatform.formats import workbooks
from gpuplatform.formats.delimited import read_delimited
from gpuplatform.formats.numbers import Numbers
from gpuplatform.formats.sheets import Ambiguous, Cell, Column, RawCell, Sheet, header_key
from gpuplatform.formats.times import JOIN_COLUMNS, Times, is_whole_day

_TOTALS = {"total", "totals", "grand total", "subtotal", "sum", "summe", "gesamt"}
_FLAGS = {
    **dict.fromkeys(("true", "yes", "y", "t", "1", "1.0"), True),
    **dict.fromkeys(("false", "no", "n", "f", "0", "0.0"), False),
}


def open_sheet(data: bytes, columns: Sequence[Column], encoding: str = "", sheet: str = "") -> Sheet:
    if data.startswith(workbooks.MARKS):
        return workbooks.read_workbook(data, columns, sheet)
    return read_delimited(data, columns, encoding)


@dataclass
class _Cells:
    """One column of the file. A cell that repeats is kept and read only once."""

    column: Column
    position: int
    by_row: list[RawCell] = field(default_factory=list)
    distinct: dict[RawCell, RawCell] = field(default_factory=dict)

    def filled(self) -> list[RawCell]:
        cells = map(_stripped, self.distinct)
        return [cell for cell in cells if cell != "" and not _is_blank(cell, self.column)]


class _Values(dict[RawCell, Any]):
    """A column's values by their cells, each read when it is first asked for."""

    def __init__(self, column: Column, read: Callable[[RawCell], Any]) -> None:
        self.column, self.read = column, read

    def __missing__(self, raw: RawCell) -> Any:
        cell = _stripped(raw)
        if _is_blank(cell, self.column):
            value = None
        elif cell == "" and self.column.required:
            raise ValueError("is empty. Fill it in, or remove the row")
        else:
            value = None if cell == "" else self.read(cell)
        self[raw] = value
        return value


class Table:
    """Iterating gives each good row's line and its values, in the order of `columns`; None is no value.

    Bad rows are left out and raised together as one Refusal after the last row, or at MAX_PROBLEMS.
    `last_column_may_split` allows an unquoted separator in the last column, if that is none of `columns`.
    """

    def __init__(
        self,
        sheet: Sheet,
        columns: Sequence[Column],
        zone: tzinfo = UTC,
        *,
        date_order: str = "",
        decimal_mark: str = "",
        last_column_may_split: bool = False,
    ) -> None:
        self.problems: list[Problem] = []
        self.total_rows = self.unit_rows = 0
        self._sheet, self._columns = sheet, columns
        self._found = _find_columns(sheet, columns)
        self._lines = array("L")
        self._asked: set[str] = set()
        is_last_read = any(cells.position == len(sheet.header) - 1 for cells in self._found)
        for batch in batches(self._data_rows(last_column_may_split and not is_last_read), 2000):
            for cells in self._found:
                column = [row[cells.position] for row in batch]
                cells.by_row.extend(map(cells.distinct.setdefault, column, column))
        self._numbers = self._number_readers(decimal_mark)
        times = [cells.filled() for cells in self._found if cells.column.cell is Cell.TIME]
        self._times = Times(times, zone, date_order, sheet.counts_days_from_1904)

    def __len__(self) -> int:
        return len(self._lines)

    def __iter__(self) -> Iterator[tuple[int, list[Any]]]:
        found = {cells.column: cells for cells in self._found}
        readers, columns = [], []
        for column in self._columns:
            cells = found.get(column)
            readers.append(_Values(column, self._reader(cells) if cells else _read_text))
            columns.append(cells.by_row if cells else [""] * len(self))
        for line, row in zip(self._lines, zip(*columns, strict=True), strict=True):
            try:
                values = list(map(dict.__getitem__, readers, row))
            except ValueError:
                self._explain(line, readers, row)
            else:
                yield line, values
        self.refuse_if_rejected()

    @property
    def unread_columns(self) -> list[str]:
        """For the caller to name, since one of them may be a misspelling."""
        read = {cells.position for cells in self._found}
        names = (name.strip()[:60] for at, name in enumerate(self._sheet.header) if at not in read)
        return [name for name in names if name]

    @property
    def renamed_columns(self) -> dict[str, str]:
        """Our names for the columns that the header gives another."""
        names = {self._sheet.header[cells.position].strip()[:60]: cells.column for cells in self._found}
        return {name: column.name for name, column in names.items() if header_key(name) != column.keys[0]}

    @property
    def notes(self) -> list[str]:
        """Once all rows are read: how the columns were understood that might be taken in two ways."""
        numbers = [f"{name} {reader.note}." for name, reader in self._numbers.items() if reader.note]
        return numbers + self._times.notes

    def reject(self, line: int, column: str | None, message: str, code: str = "bad_row") -> None:
        """Add a problem, such as one that the caller finds in a row while it iterates."""
        self.problems.append(Problem(code, message, column, line))
        if len(self.problems) >= MAX_PROBLEMS:
            self.refuse_if_rejected()

    def refuse_if_rejected(self) -> None:
        if self.problems:
            raise Refusal(sorted(self.problems, key=lambda problem: problem.line or 0))

    def _data_rows(self, may_overflow: bool) -> Iterator[list[RawCell]]:
        header, width = self._sheet.header, len(self._sheet.header)
        for line, cells in self._sheet.rows:
            first = next((text for cell in cells if (text := str(cell).strip())), "")
            # Files that were joined repeat their header, and text from a chat comes in a Markdown fence.
            if not first or cells == header or first.startswith("```"):
                continue
            if len(cells) < width:
                cells += [""] * (width - len(cells))
            if len(cells) > width and not may_overflow and any(map(_stripped, cells[width:])):
                message = f"This row has {len(cells)} cells and the header has {width}. Put a value that"
                self.reject(line, None, f"{message} holds {self._sheet.separator!r} in quotes.")
            elif first.lower().rstrip(":") in _TOTALS and self._holds_only_sums(cells, first):
                self.total_rows += 1
            elif line == self._sheet.header_line + 1 and not any(map(str.isdigit, "".join(map(str, cells)))):
                self.unit_rows += 1
            else:
                self._lines.append(line)
                yield cells

    def _holds_only_sums(self, row: list[RawCell], label: str) -> bool:
        """A row with an id, which is the first of `columns`, or a time is data, even if named `sum`."""
        return all(
            _stripped(row[cells.position]) in ("", label)
            for cells in self._found
            if cells.column is self._columns[0] or cells.column.cell is Cell.TIME
        )

    def _number_readers(self, mark: str) -> dict[str, Numbers]:
        readers = {
            cells.column.name: Numbers(cells.filled(), cells.column.units, mark)
            for cells in self._found
            if cells.column.cell is Cell.NUMBER
        }
        proven = {mark for reader in readers.values() for mark in reader.proven_marks}
        for reader in readers.values():
            # Where the decimal mark is a comma, spreadsheets do not also separate cells with one.
            reader.settle(proven or ({"."} if self._sheet.separator == "," else set()))
        return readers

    def _reader(self, cells: _Cells) -> Callable[[RawCell], Any]:
        match cells.column.cell:
            case Cell.NUMBER:
                return self._numbers[cells.column.name]
            case Cell.TIME:
                return _refuse_whole_day if all(map(is_whole_day, cells.filled())) else self._times
            case Cell.FLAG:
                return _read_flag
        return _read_text

    def _explain(self, line: int, readers: list[_Values], row: Sequence[RawCell]) -> None:
        for values, cell in zip(readers, row, strict=True):
            name, text = values.column.name, str(cell).strip()[:60]
            try:
                values[cell]
            except Ambiguous as error:
                # One option settles every such cell, so one example is enough.
                question = values.column.cell.value
                if question not in self._asked:
                    self._asked.add(question)
                    self.reject(line, name, f"{name} {text!r} {error}.", "ambiguous")
            except ValueError as error:
                self.reject(line, name, f"{name} {text!r} {error}." if text else f"{name} {error}.")


def _find_columns(sheet: Sheet, columns: Sequence[Column]) -> list[_Cells]:
    keys = [header_key(name) for name in sheet.header]
    found, missing = [], []
    for column in columns:
        key = next((key for key in column.keys if key in keys), None)
        if key and keys.count(key) > 1:
            message = f"The header names {column.name} twice. Remove or rename one of them."
            raise Refusal(Problem("header", message, column.name, sheet.header_line))
        if key:
            found.append(_Cells(column, keys.index(key)))
        elif column.required:
            missing.append(column.name)
    if missing:
        needed = ", ".join(column.name for column in columns if column.required)
        message = f"The header has no column {' or '.join(missing)}. It needs the columns {needed}."
        if names := [name.strip()[:40] for name in sheet.header if name.strip()][:20]:
            message += f" It has {', '.join(names)}."
        raise Refusal(Problem("header", message, missing[0], sheet.header_line))
    return found


def _stripped(cell: RawCell) -> RawCell:
    return cell.strip() if isinstance(cell, str) else cell


def _is_blank(cell: RawCell, column: Column) -> bool:
    return isinstance(cell, str) and cell.lower() in column.blanks


def _read_text(cell: RawCell) -> str:
    text = str(cell)
    if text in workbooks.ERRORS:
        raise ValueError("is a formula's error. Correct it in the spreadsheet")
    return text if text.isascii() else unicodedata.normalize("NFC", text).replace("\xa0", " ")


def _read_flag(cell: RawCell) -> bool:
    if str(cell).lower() not in _FLAGS:
        raise ValueError("is neither true nor false")
    return _FLAGS[str(cell).lower()]


def _refuse_whole_day(cell: RawCell) -> None:
    raise ValueError(f"has no time of day, nor has any cell in its column. {JOIN_COLUMNS}")
