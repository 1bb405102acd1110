"""Import a file: all of it, or nothing."""

from collections import defaultdict
from datetime import datetime, timedelta
from decimal import Decimal
from typing import IO
from zoneinfo import ZoneInfo

from django.db import connection, transaction
from django.utils import timezone

from costs import ledger, periods
from costs.accrual import MICROSECOND, MICROSECONDS_PER_HOUR
from costs.imports import known, references, storage
from costs.imports.outcome import Outcome
from costs.imports.owners import Owners
from costs.imports.rates import Rates
from costs.imports.reading import COLUMNS, Machines, PastJob, read_jobs
from costs.ledger.posting import BATCH
from costs.models import Statement
from gpuplatform.accounts.audit import audit
from gpuplatform.accounts.changes.tier import retention_days
from gpuplatform.accounts.models import Organisation, User
from gpuplatform.core.bulk import batches, without_cycle_collection
from gpuplatform.core.problems import Problem, Refusal
from gpuplatform.core.progress import Progress, silent
from gpuplatform.formats.csvfiles import Table
from jobs.lifecycle import duplicates

COMMAND_MEGABYTES, PAGE_MEGABYTES = 200, 20
_TABLES = "jobs_job, jobs_attempt, costs_entry, costs_costrecord, costs_dailytotal"


def read_file(stream: IO[bytes], megabytes: int) -> bytes:
    data = stream.read(megabytes * 2**20 + 1)
    if len(data) > megabytes * 2**20:
        message = (
            f"The file is over {megabytes} MB. The page takes {PAGE_MEGABYTES} MB and `gpuplatform "
            f"import_jobs` {COMMAND_MEGABYTES} MB; split a larger one, keeping each job's rows together."
        )
        raise Refusal(Problem("too_large", message), 413)
    return data


@without_cycle_collection()
def import_jobs(
    data: bytes,
    by: User | None = None,
    *,
    source: str = "file",
    dry_run: bool = False,
    progress: Progress = silent,
) -> Outcome:
    """Raises a Refusal that names the bad rows."""
    now, zone = timezone.now(), Organisation.current().zone
    table = Table(data, COLUMNS, zone)
    jobs = read_jobs(table, now, progress)
    with transaction.atomic():
        ledger.lock()  # also makes two imports, or an import and a purge, take turns
        outcome = Outcome(dry_run, retention_days(now), unread_columns=table.unread_columns)
        _sort_out(jobs, table, now, outcome)
        owners, rates = Owners(), Rates()
        owners.create_missing(outcome.added, table)
        if table.problems:
            raise Refusal(sorted(table.problems, key=lambda problem: problem.line or 0))
        _add_up(outcome, owners, rates, zone)
        if dry_run:
            transaction.set_rollback(True)
        elif outcome.added:
            with references.checked_once(outcome.added, owners):
                _write(outcome.added, owners, rates, progress)
            audit(by, "history.import", source, result=[outcome.headline, *outcome.notes])
    return outcome


def _sort_out(jobs: list[PastJob], table: Table, now: datetime, outcome: Outcome) -> None:
    cutoff = now - timedelta(days=outcome.retention_days)
    recent: list[PastJob] = []
    for job in jobs:
        (outcome.expired if job.rows[-1].end < cutoff else recent).append(job)
    followed = known.followed_already(recent)
    for batch in batches(recent, BATCH):
        repeated = known.imported_before(batch, table)
        removed = duplicates.removed_among((job.job_id, job.rows[-1].end) for job in batch)
        for job in batch:
            if job.job_id in repeated:
                outcome.repeated.append(job)
            elif job.job_id in removed:
                outcome.removed.append(job)
            elif job.job_id in followed:
                outcome.followed.append(job)
            else:
                outcome.added.append(job)


def _add_up(outcome: Outcome, owners: Owners, rates: Rates, zone: ZoneInfo) -> None:
    lengths: dict[tuple[Machines, Decimal | None], list[timedelta]] = defaultdict(list)
    for job in outcome.added:
        for start, end, _, machines, rate in job.rows:
            lengths[machines, rate].append(end - start)
    for (machines, rate), rows in lengths.items():
        offer, hours = rates.offer(machines), sum(row // MICROSECOND for row in rows) / MICROSECONDS_PER_HOUR
        if rate is None and (rate := offer.usd_per_hour) is not None:
            outcome.looked_up_rows += len(rows)
        outcome.gpu_hours += machines.gpus * hours
        if rate is None:
            outcome.unpriced_rows += len(rows)
            outcome.unpriced_machines.add(machines)
        else:
            outcome.usd = (outcome.usd or 0) + rate * hours
    for name in {job.user for job in outcome.added}:
        owners.user(name)
    outcome.closed_months = _closed_months(outcome.added, zone)
    outcome.new_teams, outcome.new_cost_owners = owners.new_teams, owners.new_cost_owners
    outcome.without_account = owners.without_account


def _closed_months(jobs: list[PastJob], zone: ZoneInfo) -> list[str]:
    touched = []
    for month in Statement.objects.values_list("month", flat=True):
        first, after = periods.midnight(month, zone), periods.midnight(periods.next_month(month), zone)
        if any(first < row.end and row.start < after for job in jobs for row in job.rows):
            touched.append(f"{month:%Y-%m}")
    return touched


def _write(jobs: list[PastJob], owners: Owners, rates: Rates, progress: Progress) -> None:
    """Jobs come oldest first, so each batch writes to one corner of the indexes and of the daily totals."""
    books, done = ledger.books_now(), 0
    drafts = storage.drafts(jobs, BATCH, owners, rates)
    worked_out = ((draft, ledger.FirstPosting(draft.accounts, books)) for draft in drafts)
    following = next(worked_out, None)
    while following:
        draft, posting = following
        draft.store()
        with posting.under_way():
            connection.check_constraints()  # now rather than at the commit, when Python would only wait
            following = next(worked_out, None)
        # Autovacuum cannot see these rows yet. With no statistics, each batch would read whole tables.
        if following and not done:
            with connection.cursor() as cursor:
                cursor.execute("SET LOCAL default_statistics_target = 10")  # a rough sample will do
                cursor.execute(f"ANALYZE (SKIP_LOCKED) {_TABLES}")
        done += len(draft.accounts)
        progress("Storing jobs", done, len(jobs))
