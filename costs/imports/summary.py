"""What an import does, for the person who decides on it. Every row of the file is in a figure or a note."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import date, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

from pydantic import BaseModel

from costs.accrual import ZERO, accrue, meter_for
from costs.imports.plan import Plan
from costs.imports.reading import Machines, PastAttempt, PastJob
from costs.imports.rows import counted
from costs.models import Statement
from costs.periods import month_of
from gpuplatform.accounts.models import Organisation
from gpuplatform.core.money import decimal_string, dollars
from gpuplatform.core.progress import progress_bar

FIRST_ROWS = 5
_MONEY = re.compile(r"usd|price|amount|\$|(?<![a-z])(rate|cost)(?![a-z])", re.IGNORECASE)


class Use(BaseModel):
    gpu_hours: Decimal = ZERO
    usd: Decimal | None = None  # None while none of it is priced


class MonthUse(Use):
    month: date
    is_closed: bool


class NotableJob(BaseModel):
    job_id: str
    name: str
    line: int
    duration: timedelta
    usd: Decimal | None


class UnderstoodRow(BaseModel):
    line: int
    job_id: str
    user: str
    cost_owner: str
    provider: str
    accelerator: str
    gpus: Decimal
    start: datetime
    end: datetime
    usd_per_hour: Decimal | None

    @property
    def exact_rate(self) -> str:
        """With all its decimals, since 3.673 and 3,673 must be told apart."""
        return "" if self.usd_per_hour is None else decimal_string(self.usd_per_hour)


class Summary(BaseModel):
    """A pydantic model, since the page stores it as JSON and gets the same values back."""

    jobs: int
    rows: int
    unpriced_rows: int
    total: Use
    months: list[MonthUse]
    first_rows: list[UnderstoodRow]
    longest: NotableJob | None
    dearest: NotableJob | None
    new_teams: list[str]
    new_cost_owners: list[str]
    notes: list[str]
    import_id: int | None = None

    @property
    def size(self) -> str:
        if not self.jobs:
            return "0 jobs"
        use = f"{self.total.gpu_hours:,.2f} GPU-hours, {dollars(self.total.usd)}"
        return f"{counted(self.jobs, 'job')} ({counted(self.rows, 'row')}): {use}"


class _Tally:
    """The sums that the ledger will hold, by its own arithmetic."""

    def __init__(self, plan: Plan, zone: ZoneInfo) -> None:
        self.plan, self.zone = plan, zone
        self.gpu_hours: dict[date, Decimal] = defaultdict(Decimal)
        self.usd: dict[date, Decimal] = defaultdict(Decimal)  # only of months with a priced row
        self.usd_by_line: dict[int, Decimal] = defaultdict(Decimal)  # only of jobs with a priced row
        self.unpriced: list[Machines] = []
        self.looked_up_rows = 0
        for job in progress_bar(plan.added, desc="Adding up"):
            for row in job.rows:
                self._add(job, row)

    def _add(self, job: PastJob, row: PastAttempt) -> None:
        rate = self.plan.usd_per_hour(row)
        if rate is None:
            self.unpriced.append(row.machines)
        else:
            self.looked_up_rows += row.usd_per_hour is None
            self.usd_by_line[job.line] += ZERO
        meter = meter_for(row.machines.gpus, rate, undiscounted_usd_per_hour=None)
        for day, amounts in accrue(meter, row.start, row.end, self.zone):
            month = month_of(day)
            self.gpu_hours[month] += amounts.gpu_hours
            if rate is not None:
                self.usd[month] += amounts.usd
                self.usd_by_line[job.line] += amounts.usd

    def notable(self, job: PastJob | None) -> NotableJob | None:
        if job is None:
            return None
        usd = self.usd_by_line.get(job.line)
        return NotableJob(job_id=job.job_id, name=job.name, line=job.line, duration=_duration(job), usd=usd)


def summarise(plan: Plan) -> Summary:
    tally = _Tally(plan, Organisation.current().zone)
    closed = set(Statement.objects.values_list("month", flat=True))
    months = [
        MonthUse(month=month, is_closed=month in closed, gpu_hours=gpu_hours, usd=tally.usd.get(month))
        for month, gpu_hours in sorted(tally.gpu_hours.items())
    ]
    priced = [job for job in plan.added if job.line in tally.usd_by_line]
    return Summary(
        jobs=len(plan.added),
        rows=sum(len(job.rows) for job in plan.added),
        unpriced_rows=len(tally.unpriced),
        total=Use(
            gpu_hours=sum(tally.gpu_hours.values(), ZERO),
            usd=sum(tally.usd.values(), ZERO) if priced else None,
        ),
        months=months,
        first_rows=_first_rows(plan),
        longest=tally.notable(max(plan.added, key=_duration, default=None)),
        dearest=tally.notable(max(priced, key=lambda job: tally.usd_by_line[job.line], default=None)),
        new_teams=[team.name for team in plan.owners.new_teams],
        new_cost_owners=[owner.name for owner in plan.owners.new_cost_owners],
        notes=_notes(plan, tally, [f"{each.month:%Y-%m}" for each in months if each.is_closed]),
    )


def _duration(job: PastJob) -> timedelta:
    return sum((row.end - row.start for row in job.rows), timedelta())


def _first_rows(plan: Plan) -> list[UnderstoodRow]:
    """Also of jobs that are left out, since a date that was misread may be why."""
    first_jobs = sorted(plan.history.jobs, key=lambda job: job.line)[:FIRST_ROWS]
    rows = sorted(((job, row) for job in first_jobs for row in job.rows), key=lambda pair: pair[1].line)
    return [_understood(plan, job, row) for job, row in rows[:FIRST_ROWS]]


def _understood(plan: Plan, job: PastJob, row: PastAttempt) -> UnderstoodRow:
    offer, owner = plan.rates.offer(row.machines), plan.owners.cost_owner(job.cost_owner)
    return UnderstoodRow(
        line=row.line,
        job_id=job.job_id,
        user=plan.owners.user(job.user)[1],
        cost_owner=owner.name if owner else job.cost_owner,
        provider=offer.provider,
        accelerator=offer.placement.accelerator,
        gpus=row.machines.gpus,
        start=row.start,
        end=row.end,
        usd_per_hour=plan.usd_per_hour(row),
    )


def _notes(plan: Plan, tally: _Tally, closed_months: list[str]) -> list[str]:
    unattributed = [job for job in plan.added if not job.cost_owner]
    unpriced = {_kind(machines) for machines in tally.unpriced}
    without_account = {job.user for job in plan.added if job.user and not plan.owners.user(job.user)[0]}
    new_teams = [team.name for team in plan.owners.new_teams]
    new_cost_owners = [owner.name for owner in plan.owners.new_cost_owners]
    unread_columns = plan.history.unread_columns
    unread_prices = [name for name in unread_columns if _MONEY.search(name)] if tally.looked_up_rows else []
    lacks_provider = any(not machines.provider for machines in tally.unpriced)
    pricing_fix = "Name a provider (--provider)" if lacks_provider else "Fill in usd_per_hour"
    notes = [
        (plan.repeated, f"Left out {_size(plan.repeated)} imported before."),
        (
            plan.from_skypilot,
            f"Left out {_size(plan.from_skypilot)} known from SkyPilot: "
            f"{_listed([job.job_id for job in plan.from_skypilot])}.",
        ),
        (
            plan.expired,
            f"Left out {_size(plan.expired)} past retention, which is {plan.retention_days} days.",
        ),
        (plan.removed, f"Left out {_size(plan.removed)} that retention removed; the totals hold them."),
        (tally.looked_up_rows, f"Priced at today's rates: {counted(tally.looked_up_rows, 'row')}."),
        (
            unread_prices,
            f"The amounts in {_listed(unread_prices)} were not used. To book your own, give usd_per_hour: "
            "the rate of all a job's GPUs together.",
        ),
        (
            unpriced,
            f"Unpriced: {counted(len(tally.unpriced), 'row')} ({_listed(unpriced, 8)}). "
            f"{pricing_fix}, or set rates on the Finance page once it is imported.",
        ),
        (unattributed, f"Unattributed: {_size(unattributed)}. Assign owners on the Finance page."),
        (closed_months, f"Usage in closed months ({_listed(closed_months)}) counts today, as a correction."),
        (new_teams, f"New teams: {_listed(new_teams)}."),
        (new_cost_owners, f"New cost owners: {_listed(new_cost_owners)}."),
        (without_account, f"Users with no account, kept by name: {_listed(without_account)}."),
        (unread_columns, f"Columns that were not read: {_listed(unread_columns)}."),
    ]
    return [*plan.history.notes, *(sentence for applies, sentence in notes if applies)]


def _kind(machines: Machines) -> str:
    named = (machines.provider, machines.instance_type, machines.accelerator)
    return " ".join(filter(None, (*named, "" if machines.provider else "with no provider")))


def _size(jobs: Sequence[PastJob]) -> str:
    return f"{counted(len(jobs), 'job')} ({counted(sum(len(job.rows) for job in jobs), 'row')})"


def _listed(names: Collection[str], shown: int = 20) -> str:
    more = f" and {len(names) - shown:,} more" if len(names) > shown else ""
    return ", ".join(sorted(names)[:shown]) + more
