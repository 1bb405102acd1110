"""CSV as people save it: in any encoding, with any separator, and with rows above the header."""

import csv
import re
from collections.abc import Iterator, Sequence
from typing import cast

from gpuplatform.core.problems import Problem, Refusal
from gpuplatform.formats import textfiles
from gpuplatform.formats.sheets import Column, RawRow, Sheet, find_header
from gpuplatform.formats.spelling import shown

_SEPARATORS = ",;\t|"
_LINE = re.compile(r"[^\n]*\n|[^\n]+")


def read_delimited(data: bytes, columns: Sequence[Column], encoding: str = "") -> Sheet:
    """The separator is the one under which a row names the most of `columns`."""
    text, is_guessed = (_decode_as(data, encoding), False) if encoding else _detect(data)
    if not text.strip():
        raise Refusal(Problem("empty", "The file is empty.", line=1))
    if "\0" in text:  # PostgreSQL cannot store it.
        line = text.count("\n", 0, text.index("\0")) + 1
        message = "This line holds a NUL byte. Save the file as plain CSV."
        raise Refusal(Problem("encoding", message, line=line))
    headers = {each: find_header(_records(text, each, strict=False), columns) for each in _SEPARATORS}
    separator = max(headers, key=lambda each: headers[each][0])
    _, header_line, header = headers[separator]
    rows = (row for row in _records(text, separator, strict=True) if row[0] > header_line)
    return Sheet(header_line, header, rows, separator, text, is_guessed)


def _detect(data: bytes) -> tuple[str, bool]:
    try:
        return textfiles.detect(data)
    except Refusal:
        message = (
            "This file is ambiguous, as it is not text in UTF-8, UTF-16 or Windows-1252. "
            "Save it as UTF-8, or name its encoding (--encoding), such as cp1251."
        )
        raise Refusal(Problem("ambiguous", message, "encoding", 1)) from None


def _decode_as(data: bytes, encoding: str) -> str:
    try:
        text = data.decode(encoding)
        text.encode()  # A few codecs can make halves of characters, which PostgreSQL cannot store.
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        message = f"This line is not text in {shown(encoding)}. Choose another encoding (--encoding)."
        raise Refusal(Problem("ambiguous", message, "encoding", line)) from None
    except (LookupError, ValueError):
        message = f"{shown(encoding)} is not a known encoding (--encoding). Give one such as utf-8 or cp1251."
        raise Refusal(Problem("ambiguous", message, "encoding", 1)) from None
    return textfiles.normalise(text)


def _records(text: str, separator: str, strict: bool) -> Iterator[RawRow]:
    lines = (match[0] for match in _LINE.finditer(text))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            yield cast(RawRow, (line, cells))
            line = reader.line_num + 1
    except csv.Error:
        if strict:
            message = "A quote on this line is not closed where its cell ends, or a cell is far too long."
            raise Refusal(Problem("bad_row", message, line=line)) from None
