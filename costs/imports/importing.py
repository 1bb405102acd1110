"""Import a file: all of it, or nothing."""

from datetime import datetime, timedelta
from typing import IO
from zoneinfo import ZoneInfo

from django.db import transaction
from django.utils import timezone

from costs import ledger, periods
from costs.accrual import MICROSECOND, MICROSECONDS_PER_HOUR
from costs.imports import repeats, storage
from costs.imports.owners import Owners
from costs.imports.rates import Rates
from costs.imports.reading import COLUMNS, PastJob, read_jobs
from costs.imports.result import ImportResult
from costs.models import Statement
from gpuplatform.accounts.audit import audit
from gpuplatform.accounts.changes.tier import retention_days
from gpuplatform.accounts.models import Organisation, User
from gpuplatform.core.bulk import batches
from gpuplatform.core.problems import Problem, Refusal
from gpuplatform.formats.csvfiles import Table
from jobs.lifecycle import duplicates

COMMAND_MEGABYTES = 200
PAGE_MEGABYTES = 20


def read_file(stream: IO[bytes], megabytes: int) -> bytes:
    data = stream.read(megabytes * 2**20 + 1)
    if len(data) > megabytes * 2**20:
        message = (
            f"The file is over {megabytes} MB. The page takes {PAGE_MEGABYTES} MB and `gpuplatform "
            f"import_jobs` {COMMAND_MEGABYTES} MB; split a larger one, keeping each job's rows together."
        )
        raise Refusal(Problem("too_large", message), 413)
    return data


def import_jobs(
    data: bytes, by: User | None = None, *, source: str = "file", dry_run: bool = False
) -> ImportResult:
    """Raises a Refusal that names the bad rows."""
    now, zone = timezone.now(), Organisation.current().zone
    table = Table(data, COLUMNS, zone)
    jobs = read_jobs(table, now)
    with transaction.atomic():
        ledger.lock()  # also makes two imports, or an import and a purge, take turns
        result = ImportResult(dry_run, retention_days(now), unread_columns=table.unread_columns)
        _classify(jobs, table, now, result)
        owners, rates = Owners(), Rates()
        owners.create_missing(result.added, table)
        if table.problems:
            raise Refusal(sorted(table.problems, key=lambda problem: problem.line or 0))
        _summarise(result, owners, rates, zone)
        if dry_run:
            transaction.set_rollback(True)
        elif result.added:
            storage.store(result.added, owners, rates)
            audit(by, "history.import", source, result=[result.headline, *result.notes])
    return result


def _classify(jobs: list[PastJob], table: Table, now: datetime, result: ImportResult) -> None:
    cutoff = now - timedelta(days=result.retention_days)
    recent: list[PastJob] = []
    for job in jobs:
        if job.end < cutoff:
            result.expired.append(job)
        else:
            recent.append(job)
    from_skypilot = repeats.known_from_skypilot(recent)
    for batch in batches(recent, storage.BATCH):
        repeated = repeats.imported_before(batch, table)
        removed = duplicates.removed_among((job.job_id, job.end) for job in batch)
        for job in batch:
            if job.job_id in repeated:
                result.repeated.append(job)
            elif job.job_id in removed:
                result.removed.append(job)
            elif job.job_id in from_skypilot:
                result.from_skypilot.append(job)
            else:
                result.added.append(job)


def _summarise(result: ImportResult, owners: Owners, rates: Rates, zone: ZoneInfo) -> None:
    for job in result.added:
        owners.user(job.user)  # This notes those who have no account.
        for row in job.rows:
            hours = (row.end - row.start) // MICROSECOND / MICROSECONDS_PER_HOUR
            result.gpu_hours += row.machines.gpus * hours
            rate = rates.offer(row.machines).usd_per_hour if row.usd_per_hour is None else row.usd_per_hour
            if rate is None:
                result.unpriced_rows += 1
                result.unpriced_machines.add(row.machines)
                continue
            result.usd = (result.usd or 0) + rate * hours
            if row.usd_per_hour is None:
                result.looked_up_rows += 1
    result.closed_months = _closed_months(result.added, zone)
    result.new_teams, result.new_cost_owners = owners.new_teams, owners.new_cost_owners
    result.without_account = owners.without_account


def _closed_months(jobs: list[PastJob], zone: ZoneInfo) -> list[str]:
    touched = []
    for month in Statement.objects.values_list("month", flat=True):
        first, after = periods.midnight(month, zone), periods.midnight(periods.next_month(month), zone)
        if any(first < row.end and row.start < after for job in jobs for row in job.rows):
            touched.append(f"{month:%Y-%m}")
    return touched
