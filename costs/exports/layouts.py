"""The layouts of our own. docs/exports.md describes each column."""

from collections.abc import Iterator

from costs.exports.writing import from_rows, from_sql, text_column
from costs.finance import statements
from costs.models import TOTAL_KEY
from costs.reports import records as cost_records
from costs.reports import totals
from costs.reports.records import Query, sql_of
from costs.reports.selection import UNATTRIBUTED, Selection

# OFFSET 0 has each name made safe once, not once for each row that it is joined to.
OWNERS = f"""
    LEFT JOIN (SELECT id, {text_column("name")} AS name FROM accounts_team OFFSET 0) team ON team.id = team_id
    LEFT JOIN (SELECT id, {text_column("name")} AS name FROM accounts_costowner OFFSET 0) owner
        ON owner.id = cost_owner_id"""
TEAM, COST_OWNER = (f"coalesce({table}.name, '{UNATTRIBUTED}')" for table in ("team", "owner"))


def records(selection: Selection) -> Iterator[bytes]:
    columns = {
        "job_id": "job_id",
        "name": text_column("record.name"),
        "team": TEAM,
        "cost_owner": COST_OWNER,
        "user": text_column("username"),
        "provider": text_column("provider"),
        "instance_type": text_column("instance_type"),
        "zone": text_column("zone"),
        "spot": "spot::text",
        "duration_seconds": "seconds",
        "gpu_hours": "gpu_hours",
        "usd_per_gpu_hour": "usd_per_gpu_hour",
        "total_usd": "usd",
        "unpriced_gpu_hours": "unpriced_gpu_hours",
        "estimated_usd": "estimated_usd",
    }
    sql, params = cost_records.query(selection)
    return from_sql(columns, f"FROM ({sql}) record {OWNERS} ORDER BY record.job_id, 3, 4, 5", params)


def days(selection: Selection) -> Query:
    """From FROM on: the selection in the shape of the daily totals, with names, in order."""
    parts = [
        sql_of(source.values_list(*TOTAL_KEY, "seconds", "gpu_hours", "usd")) for source in selection.usage()
    ]
    rows = " UNION ALL ".join(sql for sql, _ in parts)
    key = ", ".join(TOTAL_KEY)
    if selection.needs_jobs or len(parts) > 1:
        rows = f"""SELECT {key}, sum(seconds) AS seconds, sum(gpu_hours) AS gpu_hours, sum(usd) AS usd
                   FROM ({rows}) part GROUP BY {key}
                   HAVING (sum(seconds), sum(gpu_hours), sum(usd)) <> (0, 0, 0)"""
    return f"FROM ({rows}) total {OWNERS}", [param for _, params in parts for param in params]


DAY_ORDER = f"ORDER BY {', '.join(f'total.{column}' for column in TOTAL_KEY)}"


def daily(selection: Selection) -> Iterator[bytes]:
    columns = {
        "date": "day",
        "team": TEAM,
        "cost_owner": COST_OWNER,
        "provider": text_column("provider"),
        "accelerator": text_column("accelerator"),
        "spot": "spot::text",
        "gpu_hours": "gpu_hours",
        "total_usd": "CASE WHEN priced THEN usd END",
        "unpriced_gpu_hours": "CASE WHEN priced THEN 0 ELSE gpu_hours END",
        "estimated_usd": "CASE WHEN estimated THEN usd ELSE 0 END",
        "usage_date": "usage_day",
    }
    rest, params = days(selection)
    return from_sql(columns, f"{rest} {DAY_ORDER}", params)


def statement(selection: Selection) -> Iterator[bytes]:
    header = ("month", "team", "cost_owner", "kind", "usage_month")
    return from_rows(
        (*header, "gpu_hours", "unpriced_gpu_hours", "estimated_usd", "total_usd"),
        (
            (
                *(f"{line.month:%Y-%m}", line.team, line.cost_owner),
                *("correction" if line.is_correction else "usage", f"{line.usage_month:%Y-%m}"),
                *(line.gpu_hours, line.unpriced_gpu_hours, line.estimated_usd, line.usd),
            )
            for line in statements.lines(selection)
        ),
    )


def summary(selection: Selection, group: str) -> Iterator[bytes]:
    return from_rows(
        (group, "gpu_hours", "total_usd", "unpriced_gpu_hours", "unattributed_usd", "estimated_usd"),
        (
            (
                key,
                spend.gpu_hours,
                spend.known_usd,
                spend.unpriced_gpu_hours,
                spend.unattributed_usd,
                spend.estimated_usd,
            )
            for key, spend in totals.summary(selection, group).rows
        ),
    )
