"""A job as a file describes it."""

from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from hashlib import blake2b
from typing import NamedTuple


class Machines(NamedTuple):
    provider: str
    instance_type: str
    zone: str
    accelerator: str
    spot: bool
    gpus: Decimal


class PastAttempt(NamedTuple):
    """One row of the file."""

    start: datetime
    end: datetime
    line: int
    machines: Machines
    usd_per_hour: Decimal | None
    labels: str = ""  # as written


@dataclass(slots=True)
class PastJob:
    job_id: str
    line: int
    name: str = ""
    user: str = ""
    cost_owner: str = ""
    rows: list[PastAttempt] = field(default_factory=list)  # in order of time
    scope: str = ""  # The Slurm cluster that numbered it, since each counts from 1.
    state: str = "succeeded"  # or "failed" or "cancelled"
    ending: str = ""  # how the file says that it ended, in its own words

    @property
    def start(self) -> datetime:
        return self.rows[0].start

    @property
    def end(self) -> datetime:
        return self.rows[-1].end

    def fingerprint(self, row: PastAttempt) -> str:
        """Tells a repeated row from a changed one, whatever finance has corrected since."""
        cells = (self.user.casefold(), self.cost_owner.casefold(), *row.machines, row.usd_per_hour)
        text = "\0".join(map(str, (*cells, row.start.timestamp(), row.end.timestamp())))
        return blake2b(text.encode(), digest_size=8).hexdigest()
