"""Store past jobs as ordinary jobs with attempts, and post them as any others."""

from collections.abc import Sequence

from django.db import IntegrityError, connection

from costs import ledger
from costs.imports.owners import Owners
from costs.imports.rates import Rates
from costs.imports.reading import PastAttempt, PastJob
from gpuplatform.core.bulk import batches
from gpuplatform.core.problems import Problem, Refusal
from gpuplatform.core.progress import progress_bar
from jobs.models import Attempt, Job, Origin
from jobs.states import State

BATCH = 2000


def store(jobs: Sequence[PastJob], owners: Owners, rates: Rates) -> None:
    for index, batch in enumerate(batches(progress_bar(jobs, desc="Storing jobs"), BATCH)):
        if index == 1:
            _analyse_tables()
        stored = Job.objects.bulk_create(_job(past, owners, rates) for past in batch)
        attempts = []
        for job, past in zip(stored, batch, strict=True):
            for number, row in enumerate(past.rows, start=1):
                attempts.append(_attempt(job, number, past.fingerprint(row), row, rates))
        Attempt.objects.bulk_create(attempts)
        ledger.post(job.pk for job in stored)
        _check_references()


def _check_references() -> None:
    """After each batch, since at the commit a failure could not be explained."""
    try:
        connection.check_constraints()
    except IntegrityError:
        message = "A user, team or cost owner of this file has just been deleted. Import it again."
        raise Refusal(Problem("changed", message), 409) from None


def _analyse_tables() -> None:
    """Autovacuum cannot see uncommitted rows, and with no statistics each batch would read whole tables."""
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE (SKIP_LOCKED) jobs_job, jobs_attempt, costs_entry, costs_costrecord")


def _job(past: PastJob, owners: Owners, rates: Rates) -> Job:
    offer = rates.offer(past.rows[-1].machines)
    cost_owner = owners.cost_owner(past.cost_owner)
    user_id, username = owners.user(past.user)
    return Job(
        name=past.name or past.job_id[:200],
        origin=Origin.IMPORTED,
        origin_key=past.job_id,
        user_id=user_id,
        username=username,
        team_id=cost_owner.team_id if cost_owner else None,
        cost_owner=cost_owner,
        site=offer.site,
        accelerator=offer.placement.accelerator,
        gpus=past.rows[-1].machines.gpus,
        state=State.SUCCEEDED,
        detail="Imported from a file, which does not say how it ended.",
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
        started_at=row.start,
        ended_at=row.end,
        needs_posting=False,  # `store` posts it in this transaction.
    )
