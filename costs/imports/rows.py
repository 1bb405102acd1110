"""The columns of a file of past jobs, and one row of them."""

from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

from costs.imports import endings
from gpuplatform.core.money import CURRENCY_MARKS
from gpuplatform.formats.sheets import Cell, Column

_NO_VALUE = ("", "n/a", "na", "nan", "null", "none", "-", "–", "—", "#n/a")
NO_TIME = (*_NO_VALUE, "unknown", "nat")
GPUS = Column(
    "gpus",
    Cell.NUMBER,
    required=True,
    aliases=("num_gpus", "gpu_num", "gpu_count", "ngpus", "num_gpu", "accelerator_count"),
    blanks=_NO_VALUE,
)
# In the order of Row's fields. A new alias goes last, so that it never displaces a column that was read.
COLUMNS = [
    Column("job_id", required=True, aliases=("job_number", "run_id", "id")),
    Column("name", aliases=("job_name",)),
    # Nan and Na are also names.
    Column("user", aliases=("username", "submitted_by"), blanks=("", "n/a", "#n/a", "null", "-", "–", "—")),
    Column(
        "cost_owner",
        aliases=("showback_cost_owner_ref", "team", "cost_center", "cost_centre", "account", "vc"),
        blanks=("unattributed", *_NO_VALUE),
    ),
    Column("provider", aliases=("cloud", "cluster"), blanks=_NO_VALUE),
    Column("instance_type", aliases=("machine_type",), blanks=_NO_VALUE),
    Column("zone", aliases=("region",), blanks=_NO_VALUE),
    Column(
        "accelerator", aliases=("gpu_type", "gpu_model", "gpu_name", "accelerator_type"), blanks=_NO_VALUE
    ),
    Column("spot", Cell.FLAG, aliases=("use_spot",), blanks=_NO_VALUE),
    GPUS,
    Column(
        "start", Cell.TIME, required=True, aliases=("start_time", "started_at", "started"), blanks=NO_TIME
    ),
    Column(
        "end",
        Cell.TIME,
        required=True,
        aliases=("end_time", "ended_at", "ended", "finish_time", "finished_at", "finished", "completed_at"),
        blanks=NO_TIME,
    ),
    Column(
        "usd_per_hour",
        Cell.NUMBER,
        aliases=("cost_per_hour", "hourly_cost"),
        units=CURRENCY_MARKS,
        blanks=("unpriced", *_NO_VALUE),
    ),
    Column("state", aliases=("status",), blanks=_NO_VALUE),
    Column("labels", blanks=_NO_VALUE),
]


@dataclass(slots=True)
class Row:
    """Not yet checked. None is an empty cell."""

    line: int
    job_id: str
    name: str | None = None
    user: str | None = None
    cost_owner: str | None = None
    provider: str | None = None
    instance_type: str | None = None
    zone: str | None = None
    accelerator: str | None = None
    spot: bool | None = None
    gpus: Decimal | None = None
    start: datetime | None = None
    end: datetime | None = None
    usd_per_hour: Decimal | None = None
    state: str | None = None
    labels: str | None = None
    scope: str = ""

    @property
    def ending(self) -> str:
        return endings.word(self.state).lower() if self.state else ""

    @property
    def never_started(self) -> bool:
        """An empty start alone may be a mistake, so the state must agree."""
        if self.ending in endings.WAITING:
            return self.start is None or self.end is None
        return self.start is None and self.ending in endings.CANCELLED

    @property
    def is_unended(self) -> bool:
        """Some exports give a running job the time of the export as its end."""
        if self.end is None:
            return self.ending in endings.WAITING or self.ending in endings.RUNNING
        return self.ending == "running"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
