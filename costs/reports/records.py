"""Cost records: a job's entries within a selection, as one row.

A job that lies wholly inside is read from its stored `CostRecord`. Only one that the selection cuts is summed
from its entries, by the same SQL that made the stored one.
"""

from datetime import date
from decimal import Decimal
from typing import Any, NamedTuple

from django.db import connection
from django.db.models import Q, QuerySet
from django.urls import reverse

from costs.ledger.cost_records import FROM_ENTRIES
from costs.models import CostRecord
from costs.reports.selection import UNATTRIBUTED, Selection

Query = tuple[str, list[Any]]

COLUMNS = (
    *("job_id", "name", "team_id", "cost_owner_id", "user_id", "username"),
    *("provider", "instance_type", "zone", "accelerator", "spot"),
    *("seconds", "gpu_hours", "usd_per_gpu_hour", "usd", "unpriced_gpu_hours", "estimated_usd"),
    *("priced", "estimated", "first_day", "last_day"),
)
_NAMES = ", ".join(COLUMNS)

ORDERS = {
    "newest": "job_id DESC",
    "cost": "usd DESC NULLS LAST, gpu_hours DESC, job_id DESC, cost_owner_id",
    "gpu_hours": "gpu_hours DESC, job_id DESC, cost_owner_id",
    "duration": "seconds DESC, job_id DESC, cost_owner_id",
}


class Record(NamedTuple):
    job_id: int
    name: str
    team: str
    cost_owner: str
    user: str
    provider: str
    instance_type: str
    zone: str
    accelerator: str
    spot: bool
    duration_seconds: int
    gpu_hours: Decimal
    usd_per_gpu_hour: Decimal | None
    total_usd: Decimal | None  # None while none of it is priced
    unpriced_gpu_hours: Decimal
    estimated_usd: Decimal
    priced: bool
    estimated: bool
    first_day: date
    last_day: date
    state: str

    @property
    def url(self) -> str:
        return reverse("jobs:detail", args=[self.job_id])


def sql_of(rows: QuerySet[Any, Any]) -> Query:
    sql, params = rows.query.sql_with_params()
    return sql, list(params)


def query(selection: Selection, before_job: int | None = None, newest: int | None = None) -> Query:
    """SQL for the selection's records, with `COLUMNS`, in no order. All but the `newest` may be left out."""
    older = Q() if before_job is None else Q(job__lt=before_job)
    stored, entries = selection.cost_records().filter(older, moved=False), selection.entries().filter(older)
    inside = selection.between("first_day", "last_day")
    if selection.of_attempts():
        inside &= Q(mixed=False)
    if selection.corrections is not None:
        summed, params = sql_of(entries)
        return f"SELECT {_NAMES} FROM ({FROM_ENTRIES.format(entries=summed)}) part WHERE counts", params

    cut = CostRecord.objects.filter(selection.between("last_day", "first_day"), moved=True).values("job")
    if inside:
        cut = cut.union(stored.exclude(inside).values("job"), all=True)
    uncut = stored.filter(inside, selection.of_attempts()).values_list(*COLUMNS)
    whole, whole_params = sql_of(uncut.order_by("-job_id")[:newest] if newest else uncut)
    summed, summed_params = sql_of(entries.filter(job__in=cut))
    parts = f"SELECT {_NAMES} FROM ({FROM_ENTRIES.format(entries=summed)}) part WHERE counts"
    return f"({whole}) UNION ALL {parts}", [*whole_params, *summed_params]


def _fetch(page: str, params: list[Any], order: str) -> list[Record]:
    with connection.cursor() as cursor:
        cursor.execute(
            f"""SELECT job_id, record.name, coalesce(team.name, %s), coalesce(owner.name, %s), username,
                       {", ".join(COLUMNS[6:])}, (SELECT state FROM jobs_job WHERE id = job_id)
                FROM ({page}) record
                LEFT JOIN accounts_team team ON team.id = record.team_id
                LEFT JOIN accounts_costowner owner ON owner.id = record.cost_owner_id
                ORDER BY {order}, owner.name""",
            [UNATTRIBUTED, UNATTRIBUTED, *params],
        )
        return [Record(*row) for row in cursor.fetchall()]


def listed(selection: Selection, order: str = "cost", limit: int = 50, offset: int = 0) -> list[Record]:
    sql, params = query(selection)
    page = f"SELECT * FROM ({sql}) record ORDER BY {ORDERS[order]} LIMIT %s OFFSET %s"
    return _fetch(page, [*params, limit, offset], ORDERS[order])


def newest(selection: Selection, limit: int, before_job: int | None = None) -> tuple[list[Record], bool]:
    """A page that never parts one job's rows, and whether more may follow."""
    sql, params = query(selection, before_job, limit + 1)
    page = f"SELECT * FROM ({sql}) record ORDER BY job_id DESC FETCH FIRST %s ROWS WITH TIES"
    found = _fetch(page, [*params, limit + 1], ORDERS["newest"])
    if len(found) <= limit:
        return found, False
    return [record for record in found if record.job_id != found[-1].job_id] or found, True
