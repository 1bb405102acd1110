"""Cost records: a job's entries within a selection, as one row.

A job that lies wholly inside is read from its stored `CostRecord`. Only one that the selection cuts is summed
from its entries, by the same SQL that made the stored one.
"""

from types import SimpleNamespace
from typing import Any, NamedTuple

from django.db import connection
from django.db.models import F, Max, Q, QuerySet
from django.urls import reverse

from costs.ledger.cost_records import COLUMNS, FROM_ENTRIES
from costs.models import CostRecord
from costs.reports import names
from costs.reports.columns import RECORD_COLUMNS
from costs.reports.selection import Selection

ORDERS = {
    "newest": "record.job_id DESC",
    "cost": "record.usd DESC NULLS LAST, record.gpu_hours DESC, record.job_id DESC, record.cost_owner_id",
    "gpu_hours": "record.gpu_hours DESC, record.job_id DESC, record.cost_owner_id",
    "duration": "record.seconds DESC, record.job_id DESC, record.cost_owner_id",
}


class Query(NamedTuple):
    sql: str
    params: list[Any]


class Record(SimpleNamespace):
    """It has an attribute for each of `RECORD_COLUMNS`."""

    @property
    def url(self) -> str:
        return reverse("jobs:detail", args=[self.job_id])


def sql_of(rows: QuerySet[Any, Any]) -> Query:
    sql, params = rows.query.sql_with_params()
    return Query(sql, list(params))


def summed(selection: Selection, jobs: Q) -> Query:
    """The records of these jobs, from their entries."""
    sql, params = sql_of(selection.entries().filter(jobs).annotate(in_buckets=selection.in_buckets()))
    return Query(
        f"SELECT {', '.join(COLUMNS)} FROM ({FROM_ENTRIES.format(entries=sql)}) part WHERE counts", params
    )


def query(
    selection: Selection, before_job: int | None = None, first: int | None = None, order: str = "newest"
) -> Query:
    """SQL for the selection's records, in no order. All but the `first` in that `order` may be left out."""
    older = Q() if before_job is None else Q(job__lt=before_job)
    if selection.needs_entries:
        return summed(selection, older)

    stored = selection.cost_records().filter(older, moved=False)
    inside, is_cut = selection.between("first_day", "last_day"), selection.over_its_ends()
    if selection.of_attempts():
        inside &= Q(mixed=False)
        is_cut |= Q(mixed=True)
    uncut = stored.filter(inside, selection.of_attempts()).values_list(*COLUMNS)
    cut = CostRecord.objects.filter(selection.between("last_day", "first_day"), moved=True).values("job")
    if inside:
        cut = cut.union(stored.filter(is_cut).values("job"), all=True)

    whole = sql_of(uncut)
    if first:
        sql = f"SELECT * FROM ({whole.sql}) record ORDER BY {ORDERS[order]} LIMIT %s"
        whole = Query(sql, [*whole.params, first])
    parts = summed(selection, older & Q(job__in=cut))
    return Query(f"({whole.sql}) UNION ALL {parts.sql}", whole.params + parts.params)


def joins(selection: Selection) -> str:
    """What `RECORD_COLUMNS` may read beside `record`. PostgreSQL skips the job if no column uses it."""
    return f"LEFT JOIN jobs_job job ON job.id = record.job_id {names.joins(selection.end)}"


def _fetch(selection: Selection, page: str, params: list[Any], order: str) -> list[Record]:
    fields = [column.name for column in RECORD_COLUMNS]
    selected = ", ".join(column.sql for column in RECORD_COLUMNS)
    with connection.cursor() as cursor:
        sql = f"SELECT {selected} FROM ({page}) record {joins(selection)} ORDER BY {order}, owner.name"
        cursor.execute(sql, params)
        return [Record(**dict(zip(fields, row, strict=True))) for row in cursor.fetchall()]


def listed(selection: Selection, order: str = "cost", limit: int = 50, offset: int = 0) -> list[Record]:
    """For pages. A record with a correction has the last day that it corrects in `corrects_day`."""
    # With a filter, walking the index of costs may pass most other jobs before it finds one that matches.
    first = offset + limit if selection.is_everything else None
    sql, params = query(selection, first=first, order=order)
    page = f"SELECT * FROM ({sql}) record ORDER BY {ORDERS[order]} LIMIT %s OFFSET %s"
    found = _fetch(selection, page, [*params, limit, offset], ORDERS[order])
    late = selection.entries().filter(job__in=[record.job_id for record in found]).exclude(usage_day=F("day"))
    corrected = dict(late.values_list("job").annotate(Max("usage_day")))
    for record in found:
        record.corrects_day = corrected.get(record.job_id)
    return found


def newest(selection: Selection, limit: int, before_job: int | None = None) -> tuple[list[Record], bool]:
    """A page that never splits one job's rows, and whether more may follow."""
    sql, params = query(selection, before_job, limit + 1)
    page = f"SELECT * FROM ({sql}) record ORDER BY job_id DESC FETCH FIRST %s ROWS WITH TIES"
    found = _fetch(selection, page, [*params, limit + 1], ORDERS["newest"])
    if len(found) <= limit:
        return found, False
    without_last_job = [record for record in found if record.job_id != found[-1].job_id]
    return without_last_job or found, True
