"""A file's rows as past jobs, or every reason why not. No database."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from functools import lru_cache
from itertools import pairwise
from zoneinfo import ZoneInfo

from costs.imports import endings, sacct
from costs.imports.labels import read_labels
from costs.imports.past_jobs import Machines, PastAttempt, PastJob
from costs.imports.rows import COLUMNS, Row, counted
from costs.imports.steps import without_steps
from gpuplatform.core.money import to_micro
from gpuplatform.core.progress import progress_bar
from gpuplatform.formats.tables import Table, open_sheet

__all__ = ["History", "Machines", "Options", "PastAttempt", "PastJob", "read_history"]

# As the models store them.
_MAX_LENGTHS = {
    "job_id": 300,
    "name": 200,
    "user": 150,
    "cost_owner": 200,
    "provider": 100,
    "instance_type": 100,
    "zone": 100,
    "accelerator": 60,
}
MAX_GPUS = 1_000_000
MAX_USD_PER_HOUR = 10_000_000
LONGEST_ATTEMPT = timedelta(days=1000)
_CLOCK_SKEW = timedelta(minutes=5)
_GPU_STEP = Decimal("0.0001")
_WHOLE_WITH_POINT = re.compile(r"(\d+)[.,]0+")
_SHORTENED = re.compile(r"\d([.,]\d+)?E\+\d+", re.IGNORECASE)
_shared_machines = lru_cache(maxsize=4096)(Machines)  # A long file has few kinds of them.


@dataclass(frozen=True)
class Options:
    """What settles a file that has more than one reading. An empty one is worked out from the file."""

    encoding: str = ""
    date_order: str = ""  # "dmy", "mdy" or "ymd"
    decimal_mark: str = ""  # "." or ","
    sheet: str = ""
    provider: str = ""  # for rows that name none


@dataclass
class History:
    jobs: list[PastJob]  # oldest first
    notes: list[str]  # sentences on the rows that were left out, and on how the file was read
    unread_columns: list[str]
    encoding_is_guessed: bool  # The file is not Unicode, and no option named its encoding.


def read_history(data: bytes, options: Options, zone: ZoneInfo, now: datetime) -> History:
    """Raises a Refusal that names the bad rows."""
    sheet = open_sheet(data, COLUMNS, options.encoding, options.sheet)
    is_sacct = sacct.is_its_output(sheet)
    sheet, columns = (sacct.unquoted(sheet), sacct.COLUMNS) if is_sacct else (sheet, COLUMNS)
    table = Table(sheet, columns, zone, date_order=options.date_order, decimal_mark=options.decimal_mark)
    notes: list[str] = []
    lines = progress_bar(table, desc="Reading lines", total=len(table))
    if is_sacct:
        rows = sacct.read_rows(lines, table, options.provider, notes)
    else:
        rows = without_steps([Row(line, *values) for line, values in lines], table, notes)
    jobs = _join_attempts(_ended(rows, notes), table, options.provider, now + _CLOCK_SKEW)
    table.refuse_if_rejected()
    return History(jobs, notes + _notes_on(table), table.unread_columns, sheet.encoding_is_guessed)


def _notes_on(table: Table) -> list[str]:
    left_out = {"totals": table.total_rows, "units under the header": table.unit_rows}
    notes = [f"Left out {counted(count, 'row')} of {kind}." for kind, count in left_out.items() if count]
    if renamed := ", ".join(f"{theirs} as {ours}" for theirs, ours in table.renamed_columns.items()):
        notes.append(f"Columns that were read under another name: {renamed}.")
    return notes + table.notes


def _job_id(row: Row) -> str:
    """`1041.0` is the id `1041`, or a file that was saved again would count twice."""
    whole = _WHOLE_WITH_POINT.fullmatch(row.job_id)
    return whole[1] if whole else row.job_id


def _identity(row: Row) -> tuple[str, str]:
    """A spreadsheet also makes `741` of `00741`."""
    job_id = _job_id(row)
    return row.scope, job_id.lstrip("0") if job_id.isdigit() else job_id


def _ended(rows: list[Row], notes: list[str]) -> list[Row]:
    """A job that may yet run is left out whole, so that a later file can bring all its attempts."""
    unended = {_identity(row) for row in rows if row.is_unended}
    ran = [row for row in rows if not row.never_started]
    ended = [row for row in ran if _identity(row) not in unended] if unended else ran
    if waited := len(rows) - len(ran):
        notes.append(f"Left out {counted(waited, 'row')} of jobs that never started.")
    if len(ended) < len(ran):
        running = len(unended.intersection(map(_identity, ran)))
        notes.append(f"Left out {counted(running, 'job')} still running, for a later import.")
    return ended


def _join_attempts(rows: list[Row], table: Table, provider: str, latest: datetime) -> list[PastJob]:
    """Oldest first, so that the jobs' ids follow time."""
    jobs: dict[tuple[str, str], PastJob] = {}
    states: dict[int, str] = {}
    for row in rows:
        row.provider = row.provider or provider
        if problems := list(_problems(row, latest)):
            for column, message in problems:
                table.reject(row.line, column, message)
            continue
        job = jobs.setdefault(_identity(row), PastJob(_job_id(row), row.line, scope=row.scope))
        job.name = job.name or row.name or ""
        job.user = _agreed(table, row.line, "user", job.user, row.user)
        job.cost_owner = _agreed(table, row.line, "cost_owner", job.cost_owner, row.cost_owner)
        job.rows.append(_attempt(row))
        states[row.line] = row.state or ""
    for job in jobs.values():
        job.rows.sort()
        _reject_overlaps(table, job)
        job.ending = endings.word(states[job.rows[-1].line])
        job.state = endings.state(job.ending)
    return sorted(jobs.values(), key=lambda job: job.start)


def _attempt(row: Row) -> PastAttempt:
    assert row.start is not None
    assert row.end is not None
    assert row.gpus is not None
    # Negative numbers were rejected, so `abs` only turns -0 into 0.
    machines = _shared_machines(
        row.provider or "",
        row.instance_type or "",
        row.zone or "",
        row.accelerator or "",
        bool(row.spot),
        abs(row.gpus).quantize(_GPU_STEP),
    )
    rate = None if row.usd_per_hour is None else to_micro(abs(row.usd_per_hour))
    return PastAttempt(row.start, row.end, row.line, machines, rate, row.labels or "")


def _problems(row: Row, latest: datetime) -> Iterator[tuple[str, str]]:
    """Each is a column's name and a message."""
    for name, max_length in _MAX_LENGTHS.items():
        if len(getattr(row, name) or "") > max_length:
            yield name, f"{name} is longer than {max_length} characters. Shorten it."
    if _SHORTENED.fullmatch(row.job_id):
        message = f"job_id {row.job_id!r} has lost digits in a spreadsheet."
        yield "job_id", f"{message} Open the original with this column as text."
    try:
        read_labels(row.labels or "")
    except ValueError as error:
        yield "labels", str(error)
    gpus, start, end, rate = row.gpus, row.start, row.end, row.usd_per_hour
    if gpus is None or start is None or end is None:
        for name in ("gpus", "start", "end"):
            if getattr(row, name) is None:
                yield name, f"{name} has no value. Fill it in, or remove the row."
        return
    if not (_GPU_STEP <= gpus <= MAX_GPUS or gpus == 0):
        yield "gpus", f"gpus is {gpus}. Give 0, or a number from {_GPU_STEP} to {MAX_GPUS:,}."
    if rate is not None and not 0 <= rate <= MAX_USD_PER_HOUR:
        yield "usd_per_hour", f"usd_per_hour is {rate}. Give a number from 0 to {MAX_USD_PER_HOUR:,}."
    if end < start:
        yield "end", f"end ({_utc(end)}) is before start ({_utc(start)}). Correct one of them."
    elif end > latest:
        yield "end", f"end ({_utc(end)}) is in the future. Check its time zone, or leave a running job out."
    elif end - start > LONGEST_ATTEMPT:
        yield "start", f"start ({_utc(start)}) is over {LONGEST_ATTEMPT.days} days before end. Correct it."


def _agreed(table: Table, line: int, column: str, earlier: str, given: str | None) -> str:
    if earlier and given and earlier.casefold() != given.casefold():
        message = f"{column} is {given!r}, but an earlier row of this job_id has {earlier!r}."
        table.reject(line, column, f"{message} A job has one; give different jobs different ids.")
    return earlier or given or ""


def _reject_overlaps(table: Table, job: PastJob) -> None:
    for earlier, later in pairwise(job.rows):
        if later.start < earlier.end:
            message = (
                f"This row overlaps line {earlier.line} in time, and has the same job_id. A job's rows are "
                "attempts that follow one another: remove a repeat, or add up nodes in one row."
            )
            table.reject(later.line, "start", message)


def _utc(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S} UTC"
