"""The output of Slurm's `sacct -P` or `sacct -p`."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal
from functools import lru_cache
from itertools import islice
from typing import Any

from costs.imports.rows import GPUS, NO_TIME, Row, counted
from costs.imports.steps import without_steps
from gpuplatform.core.problems import Problem, Refusal
from gpuplatform.formats.sheets import Cell, Column, RawCell, RawRow, Sheet, header_key
from gpuplatform.formats.spelling import shown
from gpuplatform.formats.tables import Table

FIELDS = "JobID,JobName,User,Account,Cluster,State,Start,End,Suspended,AllocTRES"
_EXPORT = f"Export it with `sacct -P -D -o {FIELDS}`."
_TRES = Column("AllocTRES", required=True, blanks=("",))
COLUMNS = [
    Column("JobID", required=True, aliases=("JobIDRaw",)),
    Column("JobName"),
    Column("User"),
    Column("Account"),
    Column("Cluster"),
    Column("State"),
    Column("Start", Cell.TIME, required=True, blanks=NO_TIME),
    Column("End", Cell.TIME, required=True, blanks=NO_TIME),
    _TRES,
    Column("Suspended"),
    Column("Elapsed", aliases=("ElapsedRaw",)),
]
_FREE_TEXT = {
    "jobname", "comment", "admincomment", "systemcomment", "constraints", "extra", "submitline", "workdir",
}  # fmt: skip
_GPUS = re.compile(r"(?:^|,)gres/gpu(?::([^=,]+))?=([^,]*)")
_SHARES = re.compile(r"gres/(shard|mps)\b")
_DURATION = re.compile(r"(?:(\d{1,4})-)?(?:(\d{1,5}):)?(\d\d?):(\d\d)|(\d{1,9})")


def is_its_output(sheet: Sheet) -> bool:
    if sheet.text[:2000].split()[:1] == ["JobID"] and "\n---" in sheet.text[:2000]:
        message = f"This is sacct's table for reading, which cuts long values short. {_EXPORT}"
        raise Refusal(Problem("header", message, line=1))
    if GPUS.is_in(sheet.header):
        return False
    if sheet.separator == "|" and "JobID" in sheet.header and not _TRES.is_in(sheet.header):
        message = f"The header has no column AllocTRES, which holds a job's GPUs. {_EXPORT}"
        raise Refusal(Problem("header", message, "AllocTRES", sheet.header_line))
    return _TRES.is_in(sheet.header)


def unquoted(sheet: Sheet) -> Sheet:
    """sacct quotes nothing, so a quote in a job's name is text, and so may be a `|`."""
    if sheet.separator != "|" or any(f'"{name}"' in sheet.text[:2000] for name in sheet.header if name):
        return sheet
    return replace(sheet, rows=_split_lines(sheet))


def _split_lines(sheet: Sheet) -> Iterator[RawRow]:
    free = [at for at, name in enumerate(sheet.header) if header_key(name) in _FREE_TEXT]
    for line, text in islice(enumerate(sheet.text.split("\n"), start=1), sheet.header_line, None):
        cells = text.split("|")
        if (extra := len(cells) - len(sheet.header)) > 0:
            if len(free) != 1:
                message = f"A value on this line holds a '|', and it is not clear which. {_EXPORT}"
                raise Refusal(Problem("bad_row", message, line=line))
            split = slice(free[0], free[0] + extra + 1)
            cells[split] = ["|".join(cells[split])]
        yield line, list[RawCell](cells)


def read_rows(
    lines: Iterable[tuple[int, list[Any]]], table: Table, cluster: str, notes: list[str]
) -> list[Row]:
    """`cluster` stands in where the file names none."""
    rows, usage = [], {}
    for line, (job_id, name, user, account, named, state, start, end, *used) in lines:
        provider = named or cluster
        row = Row(line, job_id, name, user, account, provider, start=start, end=end, state=state)
        row.scope = provider.lower()
        rows.append(row)
        usage[line] = used
    rows = _without_repeats(without_steps(rows, table, notes, from_slurm=True), notes)
    last_rows = {(row.scope, row.job_id): row for row in rows}
    suspended = shared = 0
    for row in rows:
        tres, *durations = usage[row.line]
        _correct_state(row, tres, is_last=last_rows[row.scope, row.job_id] is row)
        if row.never_started or row.is_unended:
            continue
        try:
            row.accelerator, row.gpus = _gpus(tres)
            suspended += _deduct_suspension(row, *durations)
        except ValueError as error:
            table.reject(row.line, None, f"{error} {_EXPORT}")
        shared += bool(not row.gpus and _SHARES.search(tres or ""))
    table.refuse_if_rejected()
    notes.extend(_notes(rows, suspended, shared))
    return rows


def _notes(rows: list[Row], suspended: int, shared: int) -> Iterator[str]:
    if suspended:
        yield f"Suspended time is not billed, and was taken off the end of {counted(suspended, 'row')}."
    if shared:
        yield f"A shard or an MPS share counts as no GPU, in {counted(shared, 'row')}."
    if {row.gpus for row in rows} - {None} == {0}:
        yield "No job has a GPU. Slurm records GPUs only if AccountingStorageTRES lists gres/gpu."


def _without_repeats(rows: list[Row], notes: list[str]) -> list[Row]:
    """Exports of adjoining periods both list a job that spans them. The one that saw it end is kept."""
    ended = {(row.scope, row.job_id, row.start) for row in rows if row.end}
    kept: dict[tuple[object, ...], Row] = {}
    for row in rows:
        if row.end or (row.scope, row.job_id, row.start) not in ended:
            kept.setdefault((row.scope, row.job_id, row.start, row.end), row)
    if repeats := len(rows) - len(kept):
        notes.append(f"Left out {counted(repeats, 'row')} that sacct listed twice.")
    return list(kept.values())


def _correct_state(row: Row, tres: str | None, is_last: bool) -> None:
    """sacct's times are exact, so they show what became of a job even where its State does not."""
    if row.start is None or (row.start == row.end and not tres):
        is_waiting = is_last and (row.end is None or row.ending == "requeued")
        row.start = row.end = None
        row.state = "PENDING" if is_waiting else "CANCELLED"
    elif row.end is None or (is_last and row.ending in ("requeued", "resizing", "suspended")):
        row.state = "RUNNING"


@lru_cache(maxsize=1024)
def _gpus(tres: str | None) -> tuple[str, Decimal]:
    """In `gres/gpu:a100=4,gres/gpu=4`, both entries count the same four GPUs."""
    if not tres or not re.fullmatch(r"[^=,]+=[^=,]+(,[^=,]+=[^=,]+)*", tres):
        raise ValueError(f"AllocTRES {shown(tres or '')} does not list what the job held.")
    entries = _GPUS.findall(tres)
    if not all(count.isdecimal() for _, count in entries):
        raise ValueError(f"AllocTRES {shown(tres)} has no whole number of GPUs.")
    counts = {kind: Decimal(count) for kind, count in entries}
    untyped = counts.pop("", None)
    typed = sum(counts.values(), Decimal(0))
    # No one type's rate fits a job on several.
    kinds = [*sorted(counts), "other"] if counts and untyped and untyped > typed else sorted(counts)
    return "+".join(kinds), typed if untyped is None else untyped


def _deduct_suspension(row: Row, suspended: str | None, elapsed: str | None) -> bool:
    """Slurm keeps how long a job was suspended, but not when. Its Elapsed leaves that time out."""
    if not (row.start and row.end and row.start < row.end):
        return False
    span = row.end - row.start
    if suspended:
        pause = min(_duration(suspended), span)
    else:
        pause = max(span - _duration(elapsed), timedelta()) if elapsed else timedelta()
    row.end -= pause
    return bool(pause)


def _duration(text: str) -> timedelta:
    match = _DURATION.fullmatch(text)
    if not match:
        raise ValueError(f"{shown(text)} is not a duration like 1-02:30:00.")
    days, hours, minutes, seconds, raw = (int(part or 0) for part in match.groups())
    return timedelta(days=days, hours=hours, minutes=minutes, seconds=seconds + raw)
