"""What an import did, in sentences. Every row of the file is in one of them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from decimal import Decimal

from django.template.defaultfilters import pluralize

from costs.imports.reading import Machines, PastJob
from gpuplatform.core.money import dollars


@dataclass
class ImportResult:
    dry_run: bool
    retention_days: int
    added: list[PastJob] = field(default_factory=list)
    repeated: list[PastJob] = field(default_factory=list)
    from_skypilot: list[PastJob] = field(default_factory=list)
    expired: list[PastJob] = field(default_factory=list)
    removed: list[PastJob] = field(default_factory=list)
    gpu_hours: Decimal = Decimal(0)
    usd: Decimal | None = None
    unpriced_rows: int = 0
    unpriced_machines: set[Machines] = field(default_factory=set)
    looked_up_rows: int = 0
    closed_months: list[str] = field(default_factory=list)
    new_teams: Collection[str] = ()
    new_cost_owners: Collection[str] = ()
    without_account: Collection[str] = ()
    unread_columns: Collection[str] = ()

    @property
    def headline(self) -> str:
        verb = "Would import" if self.dry_run else "Imported"
        if not self.added:
            return f"{verb} 0 jobs."
        return f"{verb} {_size(self.added)}: {self.gpu_hours:,.2f} GPU-hours, {dollars(self.usd)}."

    @property
    def notes(self) -> list[str]:
        unattributed = [job for job in self.added if not job.cost_owner]
        unpriced = {_kind(machines) for machines in self.unpriced_machines}
        notes = [
            (self.repeated, f"Left out {_size(self.repeated)} imported before."),
            (
                self.from_skypilot,
                f"Left out {_size(self.from_skypilot)} known from SkyPilot: "
                f"{_listed([job.job_id for job in self.from_skypilot])}.",
            ),
            (
                self.expired,
                f"Left out {_size(self.expired)} past retention, which is {self.retention_days} days.",
            ),
            (self.removed, f"Left out {_size(self.removed)} that retention removed; the totals hold them."),
            (self.looked_up_rows, f"Priced at today's rates: {_count(self.looked_up_rows, 'row')}."),
            (
                self.unpriced_rows,
                f"Unpriced: {_count(self.unpriced_rows, 'row')} ({_listed(unpriced, 8)}). "
                "Fill in usd_per_hour before importing, or set rates on the Finance page afterwards.",
            ),
            (unattributed, f"Unattributed: {_size(unattributed)}. Assign owners on the Finance page."),
            (
                self.closed_months,
                f"Usage in closed months ({_listed(self.closed_months)}) counts today, as a correction.",
            ),
            (self.new_teams, f"New teams: {_listed(self.new_teams)}."),
            (self.new_cost_owners, f"New cost owners: {_listed(self.new_cost_owners)}."),
            (self.without_account, f"Users with no account, kept by name: {_listed(self.without_account)}."),
            (self.unread_columns, f"Columns that were not read: {_listed(self.unread_columns)}."),
        ]
        return [sentence for applies, sentence in notes if applies]


def _kind(machines: Machines) -> str:
    named = (machines.provider or "no provider", machines.instance_type, machines.accelerator)
    return " ".join(filter(None, named))


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{pluralize(number)}"


def _size(jobs: Sequence[PastJob]) -> str:
    return f"{_count(len(jobs), 'job')} ({_count(sum(len(job.rows) for job in jobs), 'row')})"


def _listed(names: Collection[str], shown: int = 20) -> str:
    more = f" and {len(names) - shown:,} more" if len(names) > shown else ""
    return ", ".join(sorted(names)[:shown]) + more
