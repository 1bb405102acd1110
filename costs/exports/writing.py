"""Two ways to write CSV: PostgreSQL formats the large layouts, Python the small ones."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from django.db import connection, transaction

CHUNK_BYTES = 1 << 16
# A spreadsheet takes a cell that begins with one of these for a formula, unless an apostrophe comes first.
FORMULA_STARTS = "=+-@\t\r\n"


def text_cell(text: str) -> str:
    return f"'{text}" if text and text[0] in FORMULA_STARTS else text


def text_column(column: str) -> str:
    """`text_cell` in SQL. Empty text becomes NULL, which COPY writes without quotes."""
    codes = ", ".join(str(ord(character)) for character in FORMULA_STARTS)
    return f"CASE WHEN ascii({column}) IN ({codes}) THEN '''' || {column} ELSE nullif({column}, '') END"


def from_rows(columns: Mapping[str, Callable[[Any], object]], rows: Iterable[Any]) -> Iterator[bytes]:
    """Each column has a function that takes its cell from a row."""
    yield _csv_line(columns)
    for row in rows:
        yield _csv_line(cell_of(row) for cell_of in columns.values())


def _csv_line(cells: Iterable[object]) -> bytes:
    line = io.StringIO()
    # Written with CRLF, so that a cell with either character is quoted; sent with COPY's line end.
    csv.writer(line).writerow(text_cell(cell) if isinstance(cell, str) else cell for cell in cells)
    return f"{line.getvalue()[:-2]}\n".encode()


def from_sql(columns: Mapping[str, str], rest: str, params: list[Any]) -> Iterator[bytes]:
    """`rest` is the query from its FROM on. Memory holds one chunk, however many rows there are."""
    selected = ", ".join(f'{expression} AS "{name}"' for name, expression in columns.items())
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SET LOCAL jit = off; SET LOCAL work_mem = '32MB'; SET LOCAL datestyle = 'ISO'")
        with cursor.copy(f"COPY (SELECT {selected} {rest}) TO STDOUT (FORMAT csv, HEADER)", params) as copy:
            chunk = bytearray()
            while row := copy.read():
                chunk += row
                if len(chunk) >= CHUNK_BYTES:
                    yield bytes(chunk)
                    chunk.clear()
            yield bytes(chunk)
