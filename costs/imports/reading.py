"""A file's rows as past jobs, or every reason why not. No database."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from decimal import Decimal
from functools import cache
from hashlib import blake2b
from itertools import pairwise
from typing import Any, NamedTuple

from gpuplatform.core.money import CURRENCY_MARKS, to_micro
from gpuplatform.core.problems import Refusal
from gpuplatform.core.progress import Progress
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
# By position, as the models store them.
_LONGEST_TEXTS = tuple(enumerate((300, 200, 150, 200, 100, 100, 100, 60)))
MOST_GPUS, MOST_USD_PER_HOUR, LONGEST_ATTEMPT = 1_000_000, 10_000_000, timedelta(days=1000)
_CLOCK_SKEW = timedelta(minutes=5)
_GPU_STEP = Decimal("0.0001")


class Machines(NamedTuple):
    provider: str
    instance_type: str
    zone: str
    accelerator: str
    spot: bool
    gpus: Decimal


class Row(NamedTuple):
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
    rows: list[Row] = field(default_factory=list)  # in order of time

    def fingerprint(self, row: Row) -> str:
        """Tells a repeated row from a changed one, whatever finance has corrected since."""
        said = (self.user.casefold(), self.cost_owner.casefold(), *row.machines, row.usd_per_hour)
        text = "\0".join(map(str, (*said, row.start.timestamp(), row.end.timestamp())))
        return blake2b(text.encode(), digest_size=8).hexdigest()


def read_jobs(table: Table, now: datetime, progress: Progress) -> list[PastJob]:
    """Oldest first, so that ids follow time and a batch touches few days."""
    jobs: dict[str, PastJob] = {}
    machines_of, rate_of = cache(_machines), cache(_rate)  # a million rows name a few kinds of machine
    lines, latest = table.line_count, now + _CLOCK_SKEW
    for line, values in table:
        if line % 5000 == 0:
            progress("Reading lines", line, lines)
        if faults := list(_faults(values, latest)):
            for column, message in faults:
                table.reject(line, column, message)
            continue
        job_id, name, user, cost_owner, provider, instance, zone, gpu, spot, gpus, start, end, rate = values
        job = jobs.get(job_id) or jobs.setdefault(job_id, PastJob(job_id, line))
        job.name = job.name or name or ""
        job.user = _agreed(table, line, "user", job.user, user)
        job.cost_owner = _agreed(table, line, "cost_owner", job.cost_owner, cost_owner)
        machines = machines_of(provider, instance, zone, gpu, spot, gpus)
        job.rows.append(Row(start, end, line, machines, rate_of(rate)))
    for job in jobs.values():
        if len(job.rows) > 1:
            job.rows.sort()
            _reject_overlaps(table, job)
    if table.problems:
        raise Refusal(sorted(table.problems, key=lambda problem: problem.line or 0))
    return sorted(jobs.values(), key=lambda job: job.rows[0].start)


def _machines(
    provider: str | None,
    instance: str | None,
    zone: str | None,
    gpu: str | None,
    spot: bool | None,
    gpus: Decimal,
) -> Machines:
    count = abs(gpus).quantize(_GPU_STEP)
    return Machines(provider or "", instance or "", zone or "", gpu or "", bool(spot), count)


def _rate(usd_per_hour: Decimal | None) -> Decimal | None:
    return None if usd_per_hour is None else to_micro(abs(usd_per_hour))


def _faults(values: list[Any], latest: datetime) -> Iterator[tuple[str, str]]:
    for at, longest in _LONGEST_TEXTS:
        if (text := values[at]) and len(text) > longest:
            column = COLUMNS[at]
            yield column.name, f"{column.name} is longer than {longest} characters. Shorten it."
    gpus, start, end, rate = values[-4:]
    if not (_GPU_STEP <= gpus <= MOST_GPUS or gpus == 0):
        yield "gpus", f"gpus is {gpus}. Give 0, or a number from {_GPU_STEP} to {MOST_GPUS:,}."
    if rate is not None and not 0 <= rate <= MOST_USD_PER_HOUR:
        yield "usd_per_hour", f"usd_per_hour is {rate}. Give a number from 0 to {MOST_USD_PER_HOUR:,}."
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
