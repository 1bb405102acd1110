"""Wanted minus already posted. Pure."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from typing import NamedTuple
from zoneinfo import ZoneInfo

from costs.accrual import NOTHING, Amounts, accrue, meter_for
from costs.periods import booking_day, day_of
from gpuplatform.core.money import to_micro


class Owner(NamedTuple):
    """Whose a job's cost is."""

    job_id: int
    team_id: int | None
    cost_owner_id: int | None
    user_id: int | None
    username: str


class Terms(NamedTuple):
    """What was used, and at what rate. When one of these changes, the old entries are reversed."""

    attempt_id: int | None
    provider: str
    accelerator: str
    spot: bool
    priced: bool
    estimated: bool
    usd_per_gpu_hour: Decimal | None


class Stretch(NamedTuple):
    """An attempt, as far as the ledger reads it."""

    id: int
    provider: str
    accelerator: str
    spot: bool
    estimated: bool
    gpus: Decimal
    usd_per_hour: Decimal | None
    on_demand_usd_per_hour: Decimal | None
    started_at: datetime
    ended_at: datetime | None

    @property
    def terms(self) -> Terms:
        rate = self.usd_per_hour
        per_gpu = to_micro(rate / self.gpus) if rate is not None and self.gpus else None
        return Terms(
            self.id, self.provider, self.accelerator, self.spot, rate is not None, self.estimated, per_gpu
        )


class Line(NamedTuple):
    """An entry, before it has a booking day."""

    owner: Owner
    terms: Terms
    usage_day: date
    amounts: Amounts
    running: bool = False


Booked = tuple[date, Line]


@dataclass
class Account:
    """One job's facts, and its final entries so far."""

    owner: Owner
    site: str
    accelerator: str
    ended_at: datetime | None
    attempts: list[Stretch] = field(default_factory=list)
    posted: list[Line] = field(default_factory=list)


def wanted(account: Account, now: datetime, zone: ZoneInfo) -> Iterable[Line]:
    for attempt in account.attempts:
        meter = meter_for(attempt.gpus, attempt.usd_per_hour, attempt.spot, attempt.on_demand_usd_per_hour)
        terms, live = attempt.terms, attempt.ended_at is None
        for day, amounts in accrue(meter, attempt.started_at, attempt.ended_at or now, zone):
            if any(amounts):
                yield Line(account.owner, terms, day, amounts, running=live and day == day_of(now, zone))


def difference(account: Account, now: datetime, zone: ZoneInfo) -> list[Line]:
    """The lines that make the account's entries add up to what its attempts cost now."""
    lines = list(wanted(account, now, zone))
    if not lines and account.ended_at and all(line.terms.attempt_id for line in account.posted):
        terms = Terms(None, account.site, account.accelerator, False, True, False, None)
        free = [Line(account.owner, terms, day_of(account.ended_at, zone), NOTHING)]
    else:
        free = []
    if not account.posted:
        return lines + free

    owed = {line[:3]: line for line in lines}
    for line in account.posted:
        rest = owed.get(line[:3]) or line._replace(amounts=NOTHING)
        owed[line[:3]] = rest._replace(amounts=rest.amounts.minus(line.amounts))
    return [line for line in owed.values() if any(line.amounts)] + free


class Books(NamedTuple):
    """What decides the day on which a line counts."""

    now: datetime
    zone: ZoneInfo
    closed_months: frozenset[date]

    def owed(self, accounts: Iterable[Account]) -> list[Booked]:
        today = day_of(self.now, self.zone)
        return [
            (booking_day(line.usage_day, today, self.closed_months), line)
            for account in accounts
            for line in difference(account, self.now, self.zone)
        ]
