"""What would become of each job of a file."""

from dataclasses import dataclass, field
from decimal import Decimal

from costs.imports.owners import Owners
from costs.imports.rates import Rates
from costs.imports.reading import History, PastAttempt, PastJob


@dataclass
class Plan:
    history: History
    owners: Owners
    rates: Rates
    retention_days: int
    expired: list[PastJob] = field(default_factory=list)
    recent: list[PastJob] = field(default_factory=list)
    # Each recent job is in one of these.
    added: list[PastJob] = field(default_factory=list)
    repeated: list[PastJob] = field(default_factory=list)
    from_skypilot: list[PastJob] = field(default_factory=list)
    removed: list[PastJob] = field(default_factory=list)

    def usd_per_hour(self, row: PastAttempt) -> Decimal | None:
        return self.rates.offer(row.machines).usd_per_hour if row.usd_per_hour is None else row.usd_per_hour
