"""Past jobs into the database, by COPY: the ORM would take five times as long."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from django.db import connection
from django.db.models import JSONField, Model

from costs.history.owners import Owners
from costs.history.rates import Rates
from costs.history.reading import PastJob, Row
from jobs.models import Attempt, Job, Origin
from jobs.states import State

_JOB = (
    *("id", "origin_key", "name", "user_id", "username", "team_id", "cost_owner_id"),
    *("site", "accelerator", "gpus", "created_at", "started_at", "ended_at"),
)
_EVERY_JOB = {
    "origin": Origin.IMPORTED.value,
    "state": State.SUCCEEDED.value,
    "detail": "Imported from a file, which does not say how it ended.",
}
_ATTEMPT = (
    *("job_id", "number", "key", "provider", "cluster", "zone", "instance_type", "nodes", "accelerator"),
    *("spot", "gpus", "usd_per_hour", "on_demand_usd_per_hour", "started_at", "ended_at"),
)


def store(jobs: Sequence[PastJob], owners: Owners, rates: Rates) -> list[int]:
    """The new jobs' ids. Nothing flags them for the ledger: the caller posts them in this transaction."""
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT nextval((SELECT pg_get_serial_sequence('jobs_job', 'id'))) FROM generate_series(1, %s)",
            [len(jobs)],
        )
        by_id = {pk: job for (pk,), job in zip(cursor.fetchall(), jobs, strict=True)}
    # Lists, since looking up a rate is a query, and none can run during a COPY.
    _copy(Job, _JOB, [(pk, *_job(job, owners, rates)) for pk, job in by_id.items()], _EVERY_JOB)
    attempts = [
        (pk, number, job.fingerprint(row), *_attempt(row, rates))
        for pk, job in by_id.items()
        for number, row in enumerate(job.rows, 1)
    ]
    _copy(Attempt, _ATTEMPT, attempts, {"needs_posting": False})
    return list(by_id)


def _job(job: PastJob, owners: Owners, rates: Rates) -> tuple[Any, ...]:
    first, last = job.rows[0], job.rows[-1]
    owner, offer = owners.cost_owner(job.cost_owner), rates.offer(last.machines)
    return (
        *(job.job_id, job.name or job.job_id[:200], *owners.user(job.user)),
        *((owner.team_id, owner.pk) if owner else (None, None)),
        *(offer.site, offer.placement.accelerator, last.machines.gpus, first.start, first.start, last.end),
    )


def _attempt(row: Row, rates: Rates) -> tuple[Any, ...]:
    machines, offer = row.machines, rates.offer(row.machines)
    # What spot saved is known only when both prices are of the same day.
    looked_up = offer.usd_per_hour, offer.on_demand_usd_per_hour
    return (
        *(offer.provider, offer.cluster, machines.zone, machines.instance_type),
        *(offer.placement.nodes, offer.placement.accelerator, machines.spot, machines.gpus),
        *(looked_up if row.usd_per_hour is None else (row.usd_per_hour, None)),
        *(row.start, row.end),
    )


def defaults(model: type[Model]) -> dict[str, Any]:
    """What the ORM would put into each column that may not be null."""
    return {
        field.attname: json.dumps(default) if isinstance(field, JSONField) else default
        for field in model._meta.concrete_fields
        if not field.null and (default := field.get_default()) is not None
    }


def _copy(
    model: type[Model], columns: Sequence[str], rows: Iterable[tuple[Any, ...]], same: dict[str, Any]
) -> None:
    same = {name: value for name, value in defaults(model).items() if name not in columns} | same
    names, rest = ", ".join([*columns, *same]), tuple(same.values())
    with (
        connection.cursor() as cursor,
        cursor.copy(f"COPY {model._meta.db_table} ({names}) FROM STDIN") as copy,
    ):
        for row in rows:
            copy.write_row(row + rest)
