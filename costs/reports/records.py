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

from costs.models import CostRecord
from costs.reports.selection import UNATTRIBUTED, Selection
from gpuplatform.core.bulk import id_array

Query = tuple[str, list[Any]]

COLUMNS = (
    *("job_id", "name", "team_id", "cost_owner_id", "user_id", "username"),
    *("provider", "instance_type", "zone", "accelerator", "spot"),
    *("seconds", "gpu_hours", "usd_per_gpu_hour", "usd", "unpriced_gpu_hours", "estimated_usd"),
    *("priced", "estimated", "first_day", "last_day"),
)
_NAMES = ", ".join(COLUMNS)

# One row per job and owner. `part` is an attempt at one rate; the longest part gives the placement.
# The rate is the mean of the parts' own rates, since dividing two rounded sums would turn $3.00 into $3.0012.
_FROM_ENTRIES = """
WITH part AS (
    SELECT job_id, team_id, cost_owner_id, user_id, username,
           attempt_id, provider, accelerator, spot, priced, estimated, usd_per_gpu_hour,
           sum(seconds) AS seconds, sum(gpu_hours) AS gpu_hours, sum(usd) AS usd,
           min(day) AS first_day, max(day) AS last_day
    FROM ({entries}) entry GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12
), whole AS (
    SELECT job_id, team_id, cost_owner_id, user_id, username, attempt_id, provider, accelerator, spot,
           row_number() OVER owner AS place,
           (sum(seconds) OVER owner)::bigint AS seconds,
           sum(gpu_hours) OVER owner AS gpu_hours,
           round(sum(usd_per_gpu_hour * gpu_hours) OVER owner
                 / nullif(sum(gpu_hours) FILTER (WHERE priced) OVER owner, 0), 6) AS usd_per_gpu_hour,
           sum(usd) FILTER (WHERE priced AND (used OR attempt_id IS NULL)) OVER owner AS usd,
           coalesce(sum(gpu_hours) FILTER (WHERE NOT priced) OVER owner, 0.000000) AS unpriced_gpu_hours,
           coalesce(sum(usd) FILTER (WHERE estimated) OVER owner, 0.000000) AS estimated_usd,
           bool_and(priced OR gpu_hours <= 0 AND seconds <= 0) OVER owner AS priced,
           bool_or(estimated AND (gpu_hours > 0 OR seconds > 0)) OVER owner AS estimated,
           min(first_day) OVER owner AS first_day, max(last_day) OVER owner AS last_day,
           count(*) OVER owner > 1 AS mixed,
           bool_or(used OR attempt_id IS NULL) OVER owner AS counts
    FROM (SELECT *, (seconds, gpu_hours, usd) <> (0, 0, 0) AS used FROM part) part
    WINDOW owner AS (
        PARTITION BY job_id, team_id, cost_owner_id, user_id, username
        ORDER BY seconds DESC, attempt_id DESC NULLS LAST
        ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
)
SELECT whole.*, job.name,
       coalesce(attempt.instance_type, '') AS instance_type, coalesce(attempt.zone, '') AS zone
FROM whole JOIN jobs_job job ON job.id = whole.job_id
LEFT JOIN jobs_attempt attempt ON attempt.id = attempt_id
WHERE place = 1
"""

_OF_JOBS = _FROM_ENTRIES.format(entries="SELECT * FROM costs_entry WHERE job_id = ANY(%s)")
_REWRITE = ", ".join(f"{name} = excluded.{name}" for name in (*COLUMNS[1:], "mixed", "moved"))
_REFRESH = f"""
INSERT INTO costs_costrecord ({_NAMES}, mixed, moved)
SELECT DISTINCT ON (job_id) {", ".join(COLUMNS[:-2])},
       min(first_day) OVER job, max(last_day) OVER job, mixed, count(*) OVER job > 1 OR NOT counts
FROM ({_OF_JOBS}) record
WINDOW job AS (PARTITION BY job_id) ORDER BY job_id, counts DESC
ON CONFLICT (job_id) DO UPDATE SET {_REWRITE}
"""
# A new job has had one owner, and has no record to replace.
_ADD = f"""
INSERT INTO costs_costrecord ({_NAMES}, mixed, moved)
SELECT {_NAMES}, mixed, NOT counts FROM ({_OF_JOBS}) record
"""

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


def refresh(job_ids: list[int]) -> None:
    """For the ledger, in the transaction that posts these jobs."""
    with connection.cursor() as cursor:
        # A running entry can vanish, and be the job's only one.
        cursor.execute(
            """DELETE FROM costs_costrecord record WHERE job_id = ANY(%s)
               AND NOT EXISTS (SELECT FROM costs_entry entry WHERE entry.job_id = record.job_id)""",
            [id_array(job_ids)],
        )
        cursor.execute(_REFRESH, [id_array(job_ids)])


def add(job_ids: list[int]) -> None:
    """`refresh` for jobs that are posted for the first time."""
    with connection.cursor() as cursor:
        cursor.execute(_ADD, [id_array(job_ids)])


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
        return f"SELECT {_NAMES} FROM ({_FROM_ENTRIES.format(entries=summed)}) part WHERE counts", params

    cut = CostRecord.objects.filter(selection.between("last_day", "first_day"), moved=True).values("job")
    if inside:
        cut = cut.union(stored.exclude(inside).values("job"), all=True)
    uncut = stored.filter(inside, selection.of_attempts()).values_list(*COLUMNS)
    whole, whole_params = sql_of(uncut.order_by("-job_id")[:newest] if newest else uncut)
    summed, summed_params = sql_of(entries.filter(job__in=cut))
    parts = f"SELECT {_NAMES} FROM ({_FROM_ENTRIES.format(entries=summed)}) part WHERE counts"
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
