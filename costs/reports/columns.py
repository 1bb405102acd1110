"""The columns of a cost record. One line here adds a column to the API, its schema and the CSV export.

A column's SQL can read `record` (see `CostRecord`), `job`, `team` and `owner`. Templates get it by its name.
"""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal

from costs.reports.dimensions import UNATTRIBUTED


@dataclass(frozen=True)
class RecordColumn:
    name: str
    sql: str
    kind: type[str | int | bool | Decimal | date] = str
    help: str = ""
    nullable: bool = False
    in_api: bool = True
    in_csv: bool = True


# Add new ones last, since spreadsheets that read the export know its columns by position.
RECORD_COLUMNS = [
    RecordColumn("job_id", "record.job_id", int),
    RecordColumn("name", "record.name"),
    RecordColumn("team", f"coalesce(team.name, '{UNATTRIBUTED}')"),
    RecordColumn("cost_owner", f"coalesce(owner.name, '{UNATTRIBUTED}')"),
    RecordColumn("user", "record.username"),
    RecordColumn("provider", "record.provider"),
    RecordColumn("instance_type", "record.instance_type"),
    RecordColumn("zone", "record.zone"),
    RecordColumn("accelerator", "record.accelerator", in_csv=False),
    RecordColumn("spot", "record.spot", bool),
    RecordColumn("state", "job.state", in_csv=False),
    RecordColumn("duration_seconds", "record.seconds", int, "How long it held machines, within the range."),
    RecordColumn("gpu_hours", "record.gpu_hours", Decimal),
    RecordColumn(
        "usd_per_gpu_hour",
        "record.usd_per_gpu_hour",
        Decimal,
        "The mean over its priced GPU-hours.",
        nullable=True,
    ),
    RecordColumn("total_usd", "record.usd", Decimal, "Null while all of it is unpriced.", nullable=True),
    RecordColumn("unpriced_gpu_hours", "record.unpriced_gpu_hours", Decimal),
    RecordColumn("estimated_usd", "record.estimated_usd", Decimal),
    RecordColumn("priced", "record.priced", bool, in_api=False, in_csv=False),
    RecordColumn("estimated", "record.estimated", bool, in_api=False, in_csv=False),
    RecordColumn("first_day", "record.first_day", date, in_api=False, in_csv=False),
    RecordColumn("last_day", "record.last_day", date, in_api=False, in_csv=False),
]
