"""The layouts of our own. docs/exports.md describes each column."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from django.db.models import Q, QuerySet

from costs.exports.writing import from_rows, from_sql, text_column
from costs.finance import statements
from costs.models import TOTAL_KEY, USAGE, Statement
from costs.periods import month_of
from costs.reports import names, totals
from costs.reports import records as cost_records
from costs.reports.columns import RECORD_COLUMNS, RecordColumn
from costs.reports.dimensions import UNATTRIBUTED
from costs.reports.records import Query, sql_of
from costs.reports.selection import Selection, of_kind_usage
from jobs.models import Job

Cell = TypeVar("Cell")

TEAM = text_column(f"coalesce(team.name, '{UNATTRIBUTED}')")
COST_OWNER = text_column(f"coalesce(owner.name, '{UNATTRIBUTED}')")
# A reversal and what takes its place make one row.
_DAY_KEY = [*(column for column in TOTAL_KEY if column != "reverses_day"), "kind"]
DAY_ORDER = "ORDER BY " + ", ".join(f"record.{column}" for column in _DAY_KEY)


def as_at_closing(selection: Selection, columns: dict[str, Cell], *later: str) -> dict[str, Cell]:
    """An export that ends in a month which was closed without the `later` columns stays as it was."""
    closed_without = Statement.objects.filter(has_charge_columns=False)
    is_old = selection.end and closed_without.filter(month=month_of(selection.end)).exists()
    if is_old and not selection.charges().exists():
        return {name: cell for name, cell in columns.items() if name not in later}
    return columns


def _as_cell(column: RecordColumn) -> str:
    if column.kind is str:
        return text_column(column.sql)
    return f"({column.sql})::text" if column.kind is bool else column.sql


def records(selection: Selection) -> Iterator[bytes]:
    columns = [column for column in RECORD_COLUMNS if column.in_csv]
    return _records(selection, cost_records.query(selection), columns)


def whole_jobs(jobs: QuerySet[Job]) -> Iterator[bytes]:
    """These jobs' records with every column, as the last that is seen of them before retention."""
    columns = [
        *RECORD_COLUMNS,
        RecordColumn("started_at", _in_utc("job.started_at")),
        RecordColumn("ended_at", _in_utc("job.ended_at")),
    ]
    return _records(Selection(), cost_records.summed(Selection(), Q(job__in=jobs)), columns)


def _in_utc(column: str) -> str:
    return f"""to_char({column} AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS"Z"')"""


def _records(selection: Selection, query: Query, columns: list[RecordColumn]) -> Iterator[bytes]:
    order = 'ORDER BY record.job_id, "team", "cost_owner", "user"'
    rest = f"FROM ({query.sql}) record {cost_records.joins(selection)} {order}"
    return from_sql({column.name: _as_cell(column) for column in columns}, rest, query.params)


def days(selection: Selection) -> Query:
    """From FROM on: the selection in the shape of the daily totals, with names."""
    columns = [*_DAY_KEY, "seconds", "gpu_hours", "usd", "saved_usd", "in_buckets"]
    sources = [of_kind_usage(source) for source in selection.usage()]
    if selection.has_charges:
        sources.append(selection.charges())
    sources = [source.annotate(in_buckets=selection.in_buckets()) for source in sources]
    parts = [sql_of(source.values_list(*columns)) for source in sources]
    key = ", ".join(_DAY_KEY)
    rows = f"""SELECT {key}, sum(seconds) AS seconds, sum(gpu_hours) AS gpu_hours, sum(usd) AS usd,
                      sum(saved_usd) AS saved_usd,
                      coalesce(sum(gpu_hours) FILTER (WHERE in_buckets AND NOT priced), 0) AS unpriced_hours,
                      coalesce(sum(usd) FILTER (WHERE in_buckets AND estimated), 0) AS estimated_usd
               FROM ({" UNION ALL ".join(part.sql for part in parts)}) part GROUP BY {key}
               HAVING (sum(seconds), sum(gpu_hours), sum(usd)) <> (0, 0, 0)
                      OR sum(usd) FILTER (WHERE in_buckets AND estimated) <> 0"""
    return Query(
        f"FROM ({rows}) record {names.joins(selection.end)}",
        [param for part in parts for param in part.params],
    )


def daily(selection: Selection) -> Iterator[bytes]:
    columns = {
        "date": "day",
        "team": TEAM,
        "cost_owner": COST_OWNER,
        "provider": text_column("provider"),
        "accelerator": text_column("accelerator"),
        "spot": f"CASE WHEN kind = '{USAGE}' THEN spot::text END",
        "gpu_hours": "gpu_hours",
        "total_usd": "CASE WHEN priced THEN usd END",
        "unpriced_gpu_hours": "unpriced_hours",
        "estimated_usd": "estimated_usd",
        "usage_date": "usage_day",
        "kind": "kind",
    }
    rest, params = days(selection)
    return from_sql(as_at_closing(selection, columns, "kind"), f"{rest} {DAY_ORDER}", params)


def statement(selection: Selection) -> Iterator[bytes]:
    columns: dict[str, Callable[[statements.CostOwnerTotal], object]] = {
        "month": lambda line: f"{line.month:%Y-%m}",
        "team": lambda line: line.team,
        "cost_owner": lambda line: line.cost_owner,
        "kind": lambda line: "correction" if line.is_correction and line.kind == USAGE else line.kind,
        "usage_month": lambda line: f"{line.usage_month:%Y-%m}",
        "gpu_hours": lambda line: line.gpu_hours,
        "unpriced_gpu_hours": lambda line: line.unpriced_gpu_hours,
        "estimated_usd": lambda line: line.estimated_usd,
        "total_usd": lambda line: line.usd,
        "gl_code": lambda line: line.gl_code,
    }
    return from_rows(as_at_closing(selection, columns, "gl_code"), statements.lines(selection))


def summary(selection: Selection, groups: Sequence[str]) -> Iterator[bytes]:
    def key_at(place: int) -> Callable[[totals.GroupTotal], str]:
        return lambda row: row.keys[place]

    columns: dict[str, Callable[[totals.GroupTotal], object]] = {
        **{group: key_at(place) for place, group in enumerate(groups)},
        "gpu_hours": lambda row: row.spend.gpu_hours,
        "total_usd": lambda row: row.spend.known_usd,
        "unpriced_gpu_hours": lambda row: row.spend.unpriced_gpu_hours,
        "unattributed_usd": lambda row: row.spend.unattributed_usd,
        "estimated_usd": lambda row: row.spend.estimated_usd,
        "charges_usd": lambda row: row.spend.charges_usd,
    }
    return from_rows(
        as_at_closing(selection, columns, "charges_usd"), totals.summary(selection, *groups).rows
    )
