"""Past jobs into the database, by COPY: the ORM would take five times as long."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import Any, NamedTuple

from django.db import connection
from django.db.models import Model
from psycopg.types.json import Jsonb

from costs.imports.owners import Owners
from costs.imports.rates import Rates
from costs.imports.reading import PastJob, Row
from costs.ledger.difference import Account, Owner, Stretch
from gpuplatform.core.bulk import batches, copy_rows
from jobs.catalog.placement import Offer
from jobs.models import Attempt, Job, Origin
from jobs.states import State

_JOB = (
    *("id", *Owner._fields[1:], "site", "accelerator", "ended_at"),
    *("origin_key", "name", "gpus", "created_at", "started_at"),
)
_EVERY_JOB = {
    "origin": Origin.IMPORTED.value,
    "state": State.SUCCEEDED.value,
    "detail": "Imported from a file, which does not say how it ended.",
}
_ATTEMPT = (*Stretch._fields, "job_id", "number", "key", "cluster", "zone", "instance_type", "nodes")


class Draft(NamedTuple):
    """Some jobs, worked out and ready to store."""

    jobs: list[tuple[Any, ...]]
    attempts: list[tuple[Any, ...]]
    accounts: list[Account]

    def store(self) -> None:
        """Nothing flags the jobs for the ledger: the caller posts their accounts in this transaction."""
        _copy(Job, _JOB, self.jobs, _EVERY_JOB)
        _copy(Attempt, _ATTEMPT, self.attempts, {"needs_posting": False})


def drafts(jobs: Sequence[PastJob], size: int, owners: Owners, rates: Rates) -> Iterator[Draft]:
    """Only the first runs a query, if `rates` has been asked about every row."""
    job_ids, attempt_ids = _new_ids(Job, len(jobs)), _new_ids(Attempt, sum(len(job.rows) for job in jobs))
    for batch in batches(jobs, size):
        accounts = [_account(next(job_ids), job, owners, rates, attempt_ids) for job in batch]
        attempts = list(_attempt_rows(batch, accounts, rates))
        yield Draft(list(map(_job_row, batch, accounts)), attempts, accounts)


def _new_ids(model: type[Model], how_many: int) -> Iterator[int]:
    with connection.cursor() as cursor:
        cursor.execute(
            """SELECT array_agg(nextval((SELECT pg_get_serial_sequence(%s, 'id')::regclass)))
               FROM generate_series(1, %s)""",
            [model._meta.db_table, how_many],
        )
        ids: list[int] = cursor.fetchone()[0]
    return iter(ids)


def _account(pk: int, job: PastJob, owners: Owners, rates: Rates, attempt_ids: Iterator[int]) -> Account:
    attempts = []
    for row in job.rows:
        offer = rates.offer(row.machines)
        attempts.append(_stretch(next(attempt_ids), row, offer))
    booked_to = owners.cost_owner(job.cost_owner)
    team_id, cost_owner_id = (booked_to.team_id, booked_to.pk) if booked_to else (None, None)
    owner = Owner(pk, team_id, cost_owner_id, *owners.user(job.user))
    return Account(owner, offer.site, offer.placement.accelerator, row.end, attempts)


def _stretch(pk: int, row: Row, offer: Offer) -> Stretch:
    # What spot saved is known only when both prices are of the same day.
    looked_up = offer.usd_per_hour, offer.on_demand_usd_per_hour
    rate, on_demand = looked_up if row.usd_per_hour is None else (row.usd_per_hour, None)
    spot, gpus, accelerator = row.machines.spot, row.machines.gpus, offer.placement.accelerator
    return Stretch(pk, offer.provider, accelerator, spot, False, gpus, rate, on_demand, row.start, row.end)


def _job_row(job: PastJob, account: Account) -> tuple[Any, ...]:
    start = job.rows[0].start
    return (
        *(*account.owner, account.site, account.accelerator, account.ended_at),
        *(job.job_id, job.name or job.job_id[:200], job.rows[-1].machines.gpus, start, start),
    )


def _attempt_rows(
    jobs: Sequence[PastJob], accounts: list[Account], rates: Rates
) -> Iterator[tuple[Any, ...]]:
    for job, account in zip(jobs, accounts, strict=True):
        for number, row, stretch in zip(count(1), job.rows, account.attempts, strict=False):
            machines, offer = row.machines, rates.offer(row.machines)
            yield (
                *(*stretch, account.owner.job_id, number, job.fingerprint(row)),
                *(offer.cluster, machines.zone, machines.instance_type, offer.placement.nodes),
            )


def defaults(model: type[Model]) -> dict[str, Any]:
    """What the ORM would put into each column that may not be null."""
    return {
        field.attname: default
        for field in model._meta.concrete_fields
        if not field.null and (default := field.get_default()) is not None
    }


def _copy(
    model: type[Model], columns: Sequence[str], rows: Iterable[tuple[Any, ...]], same: dict[str, Any]
) -> None:
    same = {name: value for name, value in defaults(model).items() if name not in columns} | same
    rest = tuple(_written_once(value) if isinstance(value, list) else value for value in same.values())
    copy_rows(model, [*columns, *same], (row + rest for row in rows))


def _written_once(value: list[Any]) -> Jsonb:
    text = json.dumps(value).encode()
    return Jsonb(value, dumps=lambda _: text)
