"""The sheet of an .xlsx workbook that holds a table."""

import re
import zlib
from collections.abc import Iterator, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from io import BytesIO
from zipfile import BadZipFile, ZipFile

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from gpuplatform.core.problems import Problem, Refusal
from gpuplatform.formats.sheets import Column, RawCell, RawRow, Sheet, find_header
from gpuplatform.formats.spelling import shown

MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # an archive; an .xls or a workbook with a password
ERRORS = {"#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#SPILL!", "#VALUE!", "#UNCALCULATED"}
MAX_UNPACKED_MEGABYTES = 256
MAX_CELLS = 20_000_000
_FILLED_CELL = re.compile(rb' r="([A-Z]{1,3})(\d{1,9})"[^<>/]*>')
_NO_RESULT = re.compile(rb'(<c r="\w+"(?: s="\d+")?><f>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>')
_FROM_1904 = re.compile(rb'date1904="(1|true)"')
# What zipfile raises for damage, a password or an unknown compression, and calamine for the rest.
_UNREADABLE = (BadZipFile, zlib.error, EOFError, KeyError, RuntimeError, ValueError, OSError, CalamineError)


def read_workbook(data: bytes, columns: Sequence[Column], name: str = "") -> Sheet:
    try:
        with ZipFile(BytesIO(data)) as archive:
            workbook = CalamineWorkbook.from_filelike(_with_errors_as_text(archive))
            from_1904 = bool(_FROM_1904.search(archive.read("xl/workbook.xml")))
        sheet = _named_sheet(workbook, name) if name else _only_table(workbook, columns)
    except _UNREADABLE:
        message = "This file cannot be opened as a workbook. Save it as .xlsx without a password, or as CSV."
        raise Refusal(Problem("encoding", message, line=1)) from None
    _, header_line, header = find_header(_rows(sheet), columns)
    rows = (row for row in _rows(sheet) if row[0] > header_line)
    return Sheet(header_line, header, rows, counts_days_from_1904=from_1904)


def _with_errors_as_text(archive: ZipFile) -> BytesIO:
    """Calamine reads #DIV/0! and a formula without a result as empty, which would pass for no value."""
    if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_MEGABYTES * 2**20:
        message = f"This workbook unpacks to over {MAX_UNPACKED_MEGABYTES} MB. Save the sheet as CSV."
        raise Refusal(Problem("too_large", message, line=1))
    copy = BytesIO()
    with ZipFile(copy, "w") as repacked:
        for part in archive.infolist():
            with archive.open(part) as stream:
                content = stream.read(part.file_size)  # The archive may understate it.
            if "worksheets/" in part.filename:
                _refuse_a_vast_sheet(content)
                content = content.replace(b' t="e"', b' t="str"')
                if b"<f>" in content:
                    content = _NO_RESULT.sub(rb"\1<v>#UNCALCULATED</v></c>", content)
            repacked.writestr(part.filename, content)
    copy.seek(0)
    return copy


def _refuse_a_vast_sheet(content: bytes) -> None:
    """Calamine takes memory for every cell between a sheet's corners, even an empty one."""
    last_column, last_row = b"", 0
    for cell in _FILLED_CELL.finditer(content):
        last_column = max(last_column, cell[1].rjust(3))
        last_row = max(last_row, int(cell[2]))
    letters = last_column.strip()
    width = sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))
    if width * last_row > MAX_CELLS:
        corner = f"{letters.decode()}{last_row}"
        message = f"A sheet reaches to cell {corner}. Copy the table to a new workbook, or save it as CSV."
        raise Refusal(Problem("too_large", message, line=1))


def _named_sheet(workbook: CalamineWorkbook, name: str) -> CalamineSheet:
    for each in workbook.sheet_names:
        if each.strip().casefold() == name.strip().casefold():
            return workbook.get_sheet_by_name(each)
    raise _choose_a_sheet(f"There is no sheet {shown(name)}.", workbook.sheet_names)


def _only_table(workbook: CalamineWorkbook, columns: Sequence[Column]) -> CalamineSheet:
    """A sheet that lacks only one required column counts as a table, or its rows would go unnoticed."""
    required = [column for column in columns if column.required]
    named = {
        each.name: find_header(_rows(workbook.get_sheet_by_name(each.name)), required)[0]
        for each in workbook.sheets_metadata
        if each.typ == SheetTypeEnum.WorkSheet and each.visible == SheetVisibleEnum.Visible
    }
    tables = [name for name, count in named.items() if count >= len(required) - 1]
    if len(tables) > 1:
        raise _choose_a_sheet("More than one sheet has these columns.", tables)
    return workbook.get_sheet_by_name(max(named, key=named.__getitem__))


def _choose_a_sheet(cause: str, names: list[str]) -> Refusal:
    message = f"{cause} Choose the sheet (--sheet): {', '.join(map(shown, names[:20]))}."
    return Refusal(Problem("ambiguous", message, "sheet", 1))


def _rows(sheet: CalamineSheet) -> Iterator[RawRow]:
    if sheet.start is not None:
        for line, values in enumerate(sheet.iter_rows(), start=1):
            yield line, [value if isinstance(value, str) else _cell(value) for value in values]


def _cell(value: float | date | time | timedelta) -> RawCell:
    if isinstance(value, datetime):
        return value
    if isinstance(value, date):  # Calamine gives a date for midnight.
        return datetime.combine(value, time())
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    if isinstance(value, bool | time):
        return str(value)
    # A spreadsheet keeps 15 digits. Beyond them is the noise of binary fractions.
    return Decimal(f"{value:.15g}")
