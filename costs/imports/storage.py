"""Store past jobs as ordinary jobs with attempts, and post them as any others."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import IntegrityError, connection

from costs import ledger
from costs.imports.labels import read_labels
from costs.imports.owners import Owners
from costs.imports.plan import Plan
from costs.imports.rates import Rates
from costs.imports.reading import PastAttempt, PastJob
from costs.models import Import
from gpuplatform.core.bulk import batches
from gpuplatform.core.problems import Problem, Refusal
from gpuplatform.core.progress import progress_bar
from jobs.models import Attempt, Job, Origin
from jobs.states import State

BATCH = 2000
# The driver makes an object for each value of a statement. Those of a long one outlive the garbage
# collector's quick passes, and so cause full ones over all the file's rows.
JOBS_PER_STATEMENT = 50


def store(plan: Plan, record: Import, change: ledger.BulkChange) -> None:
    for index, batch in enumerate(batches(progress_bar(plan.added, desc="Storing jobs"), BATCH)):
        if index == 1:
            _analyse_tables()
        jobs = [_job(past, record, plan.owners, plan.rates) for past in batch]
        stored = Job.objects.bulk_create(jobs, JOBS_PER_STATEMENT)
        attempts = []
        for job, past in zip(stored, batch, strict=True):
            for number, row in enumerate(past.rows, start=1):
                attempts.append(_attempt(job, number, past.fingerprint(row), row, plan.rates))
        Attempt.objects.bulk_create(attempts)
        change.post([job.pk for job in stored])
        connection.check_constraints()  # At the commit, a failure could not be explained.


@contextmanager
def explaining_conflicts() -> Iterator[None]:
    try:
        yield
    except IntegrityError:
        message = "A user, team or cost owner of this file has just been deleted or added. Import it again."
        raise Refusal(Problem("changed", message), 409) from None


def _analyse_tables() -> None:
    """Autovacuum cannot see uncommitted rows, and with no statistics each batch would read whole tables."""
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE (SKIP_LOCKED) jobs_job, jobs_attempt, costs_entry, costs_costrecord")


def _job(past: PastJob, record: Import, owners: Owners, rates: Rates) -> Job:
    offer = rates.offer(past.rows[-1].machines)
    cost_owner = owners.cost_owner(past.cost_owner)
    user_id, username = owners.user(past.user)
    ending = f"says that it ended as {past.ending[:100]}" if past.ending else "does not say how it ended"
    return Job(
        name=past.name or past.job_id[:200],
        origin=Origin.IMPORTED,
        origin_key=past.job_id,
        import_id=record.pk,
        user_id=user_id,
        username=username,
        team_id=cost_owner.team_id if cost_owner else None,
        cost_owner=cost_owner,
        labels=read_labels(past.rows[-1].labels),
        site=offer.site,
        accelerator=offer.placement.accelerator,
        gpus=past.rows[-1].machines.gpus,
        state=State(past.state),
        detail=f"Imported from a file, which {ending}.",
        created_at=past.start,
        started_at=past.start,
        ended_at=past.end,
    )


def _attempt(job: Job, number: int, key: str, row: PastAttempt, rates: Rates) -> Attempt:
    offer = rates.offer(row.machines)
    is_looked_up = row.usd_per_hour is None
    return Attempt(
        job=job,
        number=number,
        key=key,
        labels=read_labels(row.labels),
        provider=offer.provider,
        cluster=offer.cluster,
        zone=row.machines.zone,
        instance_type=row.machines.instance_type,
        nodes=offer.placement.nodes,
        accelerator=offer.placement.accelerator,
        spot=row.machines.spot,
        gpus=row.machines.gpus,
        usd_per_hour=offer.usd_per_hour if is_looked_up else row.usd_per_hour,
        rate_estimated=is_looked_up and offer.is_estimated,
        # What spot saved is known only when both prices are of the same day.
        on_demand_usd_per_hour=offer.on_demand_usd_per_hour if is_looked_up else None,
        list_usd_per_hour=offer.list_usd_per_hour if is_looked_up else None,
        started_at=row.start,
        ended_at=row.end,
        needs_posting=False,  # `store` posts it in this transaction.
    )
