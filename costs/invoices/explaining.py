"""Divide one cost owner's difference at one provider into its causes, which add up to it."""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

from django.db import models

from costs.accrual import ZERO
from costs.invoices.machines import Use
from costs.invoices.reading import LineSums
from gpuplatform.core.money import to_micro

_SAME_HOURS = Decimal("0.01")  # The ledger counts whole seconds, and a bill rounds too.


class Cause(models.TextChoices):
    PRICE = "price", "Price"
    HOURS = "hours", "Hours"
    PRICE_OR_HOURS = "price_or_hours", "Price or hours"
    DISKS_AND_NETWORK = "disks_and_network", "Disks and network"
    CREDITS = "credits", "Credits, tax and fees"
    AFTER_END = "after_end", "Billed after the job's end"
    UNKNOWN_MACHINES = "unknown_machines", "Unknown machines"
    NOT_ON_BILL = "not_on_bill", "Jobs not on the tagged bill"
    OTHER_OWNER = "other_owner", "Tagged with another cost owner"


class Finding(NamedTuple):
    """A machine that someone should look at."""

    machine: str
    cause: Cause
    usd: Decimal
    billed_until: datetime | None
    job_id: int | None = None
    job_ended_at: datetime | None = None


@dataclass
class Explanation:
    parts: dict[Cause, Decimal] = field(default_factory=lambda: defaultdict(Decimal))
    findings: list[Finding] = field(default_factory=list)

    def note(self, finding: Finding) -> None:
        if finding.usd:
            self.parts[finding.cause] += finding.usd
            self.findings.append(finding)


def _sum(amounts: Iterable[Decimal]) -> Decimal:
    return sum(amounts, ZERO)


def explain(
    difference: Decimal,
    lines: Mapping[str, LineSums],
    own: list[Use],
    on_bill: Mapping[str, list[Use]],
    tagged: Container[str],
) -> Explanation:
    """`lines` and `own` are this cost owner's. `on_bill` has all jobs by machine, and `tagged` each machine
    that has some cost owner's tag."""
    result = Explanation()
    parts = result.parts
    parts[Cause.DISKS_AND_NETWORK] = _sum(line.disks_and_network_usd for line in lines.values())
    parts[Cause.CREDITS] = _sum(line.credits_usd for line in lines.values())
    compute = {machine: line for machine, line in lines.items() if line.last_end}
    unnamed = compute.pop("", None)

    matched, rest = defaultdict(list), []
    for use in own:
        if use.machine in compute:
            matched[use.machine].append(use)
        elif use.machine in tagged and use.machine not in lines:
            parts[Cause.OTHER_OWNER] -= use.usd
        elif use.machine or not (unnamed or (compute and not use.is_named)):
            parts[Cause.NOT_ON_BILL] -= use.usd
        else:
            rest.append(use)

    for machine, line in compute.items():
        usd = to_micro(line.compute_usd)
        if machine in matched:
            _compare(result, line, matched[machine], machine)
        elif others := on_bill.get(machine):
            result.note(Finding(machine, Cause.OTHER_OWNER, usd, line.last_end, others[0].job_id))
        else:
            result.note(Finding(machine, Cause.UNKNOWN_MACHINES, usd, line.last_end))
    if unnamed and rest:
        _compare(result, unnamed, rest, "")

    rounded = {cause: to_micro(usd) for cause, usd in parts.items()}
    rest_usd = difference - _sum(rounded.values())
    # What the parts lost by rounding is no cause of its own.
    is_rounding = abs(rest_usd) < Decimal("0.00001") and any(rounded.values())
    takes_rest = max(rounded, key=lambda cause: abs(rounded[cause])) if is_rounding else Cause.PRICE_OR_HOURS
    rounded[takes_rest] = rounded.get(takes_rest, ZERO) + rest_usd
    result.parts = {cause: rounded[cause] for cause in Cause if rounded.get(cause)}
    return result


def _compare(result: Explanation, line: LineSums, uses: list[Use], machine: str) -> None:
    """We had 10 hours at $3, and the bill has 12 at $2.50: $5 for the hours, and -$5 for the price."""
    last = max(uses, key=lambda use: (use.ended_at is None, use.ended_at))
    end = last.ended_at
    assert line.first_start
    assert line.last_start
    assert line.last_end
    # The charge period in which a job ended is billed rightly.
    is_late = bool(machine and end and line.last_start >= end)
    if line.hours and line.hours > 0:
        extra_hours = line.hours - _sum(use.hours for use in uses)
        extra = line.compute_usd * extra_hours / line.hours if abs(extra_hours) >= _SAME_HOURS else ZERO
        result.parts[Cause.PRICE] += line.compute_usd - extra - _sum(use.usd for use in uses)
        if is_late and extra > 0:
            result.note(Finding(machine, Cause.AFTER_END, to_micro(extra), line.last_end, last.job_id, end))
        else:
            result.parts[Cause.HOURS] += extra
    elif is_late and end and line.last_end > line.first_start:
        share = min(1.0, (line.last_end - end) / (line.last_end - line.first_start))
        late = to_micro(line.compute_usd * Decimal(share))
        result.note(Finding(machine, Cause.AFTER_END, late, line.last_end, last.job_id, end))
