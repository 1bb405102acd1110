"""What is left to post for a job: what it costs, minus what is posted already. Pure."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from typing import NamedTuple
from zoneinfo import ZoneInfo

from costs.accrual import NOTHING, Amounts, accrue, meter_for, rate_per_gpu
from costs.periods import day_of


class Attribution(NamedTuple):
    """Whose a cost is."""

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
    spot: bool = False
    priced: bool = True
    estimated: bool = False
    usd_per_gpu_hour: Decimal | None = None


class BillableAttempt(NamedTuple):
    """The columns of an attempt that decide its cost."""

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
        return Terms(
            attempt_id=self.id,
            provider=self.provider,
            accelerator=self.accelerator,
            spot=self.spot,
            priced=self.usd_per_hour is not None,
            estimated=self.estimated,
            usd_per_gpu_hour=rate_per_gpu(self.usd_per_hour, self.gpus),
        )


class Accrual(NamedTuple):
    """What one attempt adds on one day: an entry, before it has a booking day."""

    attribution: Attribution
    terms: Terms
    usage_day: date
    amounts: Amounts
    running: bool = False

    @property
    def key(self) -> tuple[Attribution, Terms, date]:
        """Accruals with the same key cancel out."""
        return self.attribution, self.terms, self.usage_day


@dataclass
class JobAccount:
    """One job's facts, and its final entries so far."""

    attribution: Attribution
    site: str
    accelerator: str
    ended_at: datetime | None
    attempts: list[BillableAttempt] = field(default_factory=list)
    posted: list[Accrual] = field(default_factory=list)


def wanted(account: JobAccount, now: datetime, zone: ZoneInfo) -> Iterator[Accrual]:
    today = day_of(now, zone)
    for attempt in account.attempts:
        meter = meter_for(attempt.gpus, attempt.usd_per_hour, attempt.spot, attempt.on_demand_usd_per_hour)
        terms = attempt.terms
        for day, amounts in accrue(meter, attempt.started_at, attempt.ended_at or now, zone):
            if any(amounts):
                running = attempt.ended_at is None and day == today
                yield Accrual(account.attribution, terms, day, amounts, running)


def difference(account: JobAccount, now: datetime, zone: ZoneInfo) -> list[Accrual]:
    """The accruals that make the account's entries add up to what its attempts have cost."""
    owed = {accrual.key: accrual for accrual in wanted(account, now, zone)}
    cost_nothing = not owed
    for posted in account.posted:
        rest = owed.get(posted.key) or posted._replace(amounts=NOTHING)
        owed[posted.key] = rest._replace(amounts=rest.amounts.minus(posted.amounts))
    changes = [accrual for accrual in owed.values() if any(accrual.amounts)]

    # A job that cost nothing gets one entry of zero, so that it has a cost record too.
    has_zero_entry = any(posted.terms.attempt_id is None for posted in account.posted)
    if account.ended_at and cost_nothing and not has_zero_entry:
        terms = Terms(attempt_id=None, provider=account.site, accelerator=account.accelerator)
        changes.append(Accrual(account.attribution, terms, day_of(account.ended_at, zone), NOTHING))
    return changes
