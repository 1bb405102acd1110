"""Import a file: all of it, or nothing."""

from datetime import datetime, timedelta
from itertools import chain, islice
from typing import IO

from django.utils import timezone

from costs import ledger
from costs.imports import repeats, storage
from costs.imports.owners import Owners
from costs.imports.plan import Plan
from costs.imports.rates import Rates
from costs.imports.reading import History, Options, read_history
from costs.imports.summary import Summary, summarise
from costs.models import Import
from gpuplatform.accounts import access
from gpuplatform.accounts.audit import audit
from gpuplatform.accounts.changes.tier import retention_days
from gpuplatform.accounts.models import Organisation, User
from gpuplatform.core.bulk import batches
from gpuplatform.core.problems import MAX_PROBLEMS, Problem, Refusal
from gpuplatform.core.progress import progress_bar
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
    data: bytes,
    by: User | None = None,
    *,
    file: str = "file",
    options: Options | None = None,
    dry_run: bool = False,
) -> Summary:
    """Raises a Refusal that names the bad rows. Without `by`, it has an admin's rights."""
    now = timezone.now()
    history = read_history(data, options or Options(), Organisation.current().zone, now)
    if dry_run:
        return summarise(make_plan(history, by, now))
    with ledger.bulk_change() as change:
        plan = make_plan(history, by, now)
        summary = summarise(plan)
        record = book(plan, summary, change, file, by)
    summary.import_id = record.pk if record else None
    return summary


def make_plan(history: History, by: User | None, now: datetime) -> Plan:
    """It writes nothing."""
    owners = Owners(may_create_teams=by is None or access.is_admin(by))
    plan = Plan(history, owners, Rates(), retention_days(now))
    cutoff = now - timedelta(days=plan.retention_days)
    for job in history.jobs:
        (plan.expired if job.end < cutoff else plan.recent).append(job)
    changed_rows = _classify(plan)
    bad_owners = owners.add_missing(plan.added, history.encoding_is_guessed)
    if problems := list(islice(chain(changed_rows, bad_owners), MAX_PROBLEMS)):
        raise Refusal(sorted(problems, key=lambda problem: problem.line or 0))
    return plan


def _classify(plan: Plan) -> list[Problem]:
    stored = repeats.StoredJobs(plan.rates)
    from_skypilot = repeats.known_from_skypilot(plan.recent)
    for batch in batches(progress_bar(plan.recent, desc="Checking jobs"), storage.BATCH):
        stored.load(batch)
        removed = duplicates.removed_among((job.job_id, job.end) for job in batch)
        for job in batch:
            if stored.recognises(job):
                plan.repeated.append(job)
            elif job.job_id in removed:
                plan.removed.append(job)
            elif job.line in from_skypilot:
                plan.from_skypilot.append(job)
            else:
                plan.added.append(job)
        if len(stored.problems) >= MAX_PROBLEMS:
            break
    return stored.problems


def book(
    plan: Plan, summary: Summary, change: ledger.BulkChange, file: str, by: User | None
) -> Import | None:
    """None if the file adds nothing."""
    if not plan.added:
        return None
    with storage.explaining_conflicts():
        plan.owners.save_new()
        record = Import.objects.create(
            file=file[:300],
            by=by,
            jobs=summary.jobs,
            gpu_hours=summary.total.gpu_hours,
            total_usd=summary.total.usd,
            new_team_ids=[team.pk for team in plan.owners.new_teams],
            new_cost_owner_ids=[owner.pk for owner in plan.owners.new_cost_owners],
        )
        storage.store(plan, record, change)
    # Discovery went on meanwhile, and could not see these jobs.
    if len(repeats.known_from_skypilot(plan.recent)) > len(plan.from_skypilot):
        message = "SkyPilot has just reported a job of this file. Import it again, which leaves that job out."
        raise Refusal(Problem("changed", message), 409)
    audit(by, "history.import", file, id=record.pk, result=[f"Imported {summary.size}.", *summary.notes])
    return record
