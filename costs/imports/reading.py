"""A file's rows as past jobs, or every reason why not. No database."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from decimal import Decimal
from hashlib import blake2b
from itertools import pairwise
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from gpuplatform.core.money import CURRENCY_MARKS, to_micro
from gpuplatform.core.problems import Refusal
from gpuplatform.core.progress import progress_bar
from gpuplatform.formats.csvfiles import Cell, Column, Table

_NO_VALUE = ("n/a", "na", "nan", "null", "none", "-", "–", "—", "#n/a")
COLUMNS = [
    Column("job_id", Cell.ID, required=True),
    Column("name", aliases=("job_name",)),
    Column("user", aliases=("username",)),
    Column("cost_owner", aliases=("showback_cost_owner_ref", "team"), blanks=("unattributed", *_NO_VALUE)),
    Column("provider", aliases=("cloud",), blanks=_NO_VALUE),
    Column("instance_type", blanks=_NO_VALUE),
    Column("zone", aliases=("region",), blanks=_NO_VALUE),
    Column("accelerator", aliases=("gpu_type",), blanks=_NO_VALUE),
    Column("spot", Cell.FLAG, aliases=("use_spot",), blanks=_NO_VALUE),
    Column("gpus", Cell.NUMBER, required=True),
    Column("start", Cell.TIME, required=True, aliases=("start_time", "started_at")),
    Column("end", Cell.TIME, required=True, aliases=("end_time", "ended_at")),
    Column("usd_per_hour", Cell.NUMBER, units=CURRENCY_MARKS, blanks=("unpriced", *_NO_VALUE)),
]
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


class Machines(NamedTuple):
    provider: str
    instance_type: str
    zone: str
    accelerator: str
    spot: bool
    gpus: Decimal


class PastAttempt(NamedTuple):
    """One row of the file."""

    start: datetime
    end: datetime
    line: int
    machines: Machines
    usd_per_hour: Decimal | None


@dataclass(slots=True)
class PastJob:
    job_id: str
    line: int
    name: str = ""
    user: str = ""
    cost_owner: str = ""
    rows: list[PastAttempt] = field(default_factory=list)  # in order of time
    scope: str = ""  # The Slurm cluster that numbered it, since each counts from 1.
    state: str = "succeeded"  # or "failed" or "cancelled"
    ending: str = ""  # how the file says that it ended, in its own words

    @property
    def start(self) -> datetime:
        return self.rows[0].start

    @property
    def end(self) -> datetime:
        return self.rows[-1].end

    def fingerprint(self, row: PastAttempt) -> str:
        """Tells a repeated row from a changed one, whatever finance has corrected since."""
        cells = (self.user.casefold(), self.cost_owner.casefold(), *row.machines, row.usd_per_hour)
        text = "\0".join(map(str, (*cells, row.start.timestamp(), row.end.timestamp())))
        return blake2b(text.encode(), digest_size=8).hexdigest()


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
    table = Table(data, COLUMNS, zone)
    return History(read_jobs(table, now), [], table.unread_columns, encoding_is_guessed=False)


def read_jobs(table: Table, now: datetime) -> list[PastJob]:
    """Oldest first, so that the jobs' ids follow time."""
    jobs: dict[str, PastJob] = {}
    latest = now + _CLOCK_SKEW
    for line, values in progress_bar(table, desc="Reading lines", total=table.line_count):
        cells = {column.name: value for column, value in zip(COLUMNS, values, strict=True)}
        if problems := list(_problems(cells, latest)):
            for column, message in problems:
                table.reject(line, column, message)
            continue
        job = jobs.setdefault(cells["job_id"], PastJob(cells["job_id"], line))
        job.name = job.name or cells["name"] or ""
        job.user = _agreed(table, line, "user", job.user, cells["user"])
        job.cost_owner = _agreed(table, line, "cost_owner", job.cost_owner, cells["cost_owner"])
        job.rows.append(_attempt(line, cells))
    for job in jobs.values():
        job.rows.sort()
        _reject_overlaps(table, job)
    if table.problems:
        raise Refusal(sorted(table.problems, key=lambda problem: problem.line or 0))
    return sorted(jobs.values(), key=lambda job: job.start)


def _attempt(line: int, cells: dict[str, Any]) -> PastAttempt:
    # Negative numbers were rejected, so `abs` only turns -0 into 0.
    machines = Machines(
        provider=cells["provider"] or "",
        instance_type=cells["instance_type"] or "",
        zone=cells["zone"] or "",
        accelerator=cells["accelerator"] or "",
        spot=bool(cells["spot"]),
        gpus=abs(cells["gpus"]).quantize(_GPU_STEP),
    )
    rate = None if cells["usd_per_hour"] is None else to_micro(abs(cells["usd_per_hour"]))
    return PastAttempt(cells["start"], cells["end"], line, machines, rate)


def _problems(cells: dict[str, Any], latest: datetime) -> Iterator[tuple[str, str]]:
    """Each is a column's name and a message."""
    for name, max_length in _MAX_LENGTHS.items():
        if len(cells[name] or "") > max_length:
            yield name, f"{name} is longer than {max_length} characters. Shorten it."
    gpus, start, end, rate = cells["gpus"], cells["start"], cells["end"], cells["usd_per_hour"]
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
