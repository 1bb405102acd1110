"""What is left to post for a job: what it costs, minus what is posted already. Pure."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from hashlib import blake2b
from typing import NamedTuple
from zoneinfo import ZoneInfo

from costs.accrual import NOTHING, Amounts, Meter, accrue, meter_for, rate_per_gpu
from costs.periods import booking_day, day_of, month_of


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
    task_id: int | None
    provider: str
    accelerator: str
    spot: bool
    estimated: bool
    rate_estimated: bool
    gpus: Decimal
    usd_per_hour: Decimal | None
    on_demand_usd_per_hour: Decimal | None
    list_usd_per_hour: Decimal | None
    started_at: datetime
    ended_at: datetime | None

    @property
    def meter(self) -> Meter:
        undiscounted = self.on_demand_usd_per_hour if self.spot else self.list_usd_per_hour
        return meter_for(self.gpus, self.usd_per_hour, undiscounted)

    def fingerprint(self, zone: ZoneInfo) -> str:
        """It changes with anything that decides what the attempt costs on each day."""
        return blake2b(repr((self, zone.key)).encode(), digest_size=16).hexdigest()

    @property
    def terms(self) -> Terms:
        return Terms(
            attempt_id=self.id,
            provider=self.provider,
            accelerator=self.accelerator,
            spot=self.spot,
            priced=self.usd_per_hour is not None,
            estimated=self.estimated or self.rate_estimated,
            usd_per_gpu_hour=rate_per_gpu(self.usd_per_hour, self.gpus),
        )


class EntryKey(NamedTuple):
    """Entries with the same key cancel out."""

    attribution: Attribution
    terms: Terms
    usage_day: date


class Booking(NamedTuple):
    """An entry, posted or about to be."""

    key: EntryKey
    day: date
    amounts: Amounts
    running: bool = False
    reverses_day: date | None = None
    fingerprint: str = ""

    def negated(self) -> "Booking":
        return self._replace(amounts=NOTHING.minus(self.amounts))


class BillingCalendar(NamedTuple):
    now: datetime
    zone: ZoneInfo
    closed_months: frozenset[date]

    def is_closed(self, day: date) -> bool:
        return month_of(day) in self.closed_months

    def booking(self, key: EntryKey, amounts: Amounts) -> Booking:
        day = booking_day(key.usage_day, day_of(self.now, self.zone), self.closed_months)
        return Booking(key, day, amounts)


@dataclass
class JobAccount:
    """One job's facts, and its final entries so far."""

    attribution: Attribution
    site: str
    accelerator: str
    ended_at: datetime | None
    attempts: list[BillableAttempt] = field(default_factory=list)
    posted: list[Booking] = field(default_factory=list)
    task_attributions: dict[int | None, Attribution] = field(default_factory=dict)

    def attribution_of(self, attempt: BillableAttempt) -> Attribution:
        return self.task_attributions.get(attempt.task_id, self.attribution)


def accrued(
    attribution: Attribution,
    attempt: BillableAttempt,
    calendar: BillingCalendar,
    since: datetime | None = None,
) -> Iterator[Booking]:
    """What an attempt has cost on each day, from its start or from `since`."""
    today, terms = day_of(calendar.now, calendar.zone), attempt.terms
    end = attempt.ended_at or calendar.now
    for day, amounts in accrue(attempt.meter, attempt.started_at, end, calendar.zone, since):
        booking = calendar.booking(EntryKey(attribution, terms, day), amounts)
        if attempt.ended_at is None and day == today:
            booking = booking._replace(running=True, fingerprint=attempt.fingerprint(calendar.zone))
        yield booking


def wanted(account: JobAccount, calendar: BillingCalendar) -> Iterator[Booking]:
    for attempt in account.attempts:
        for booking in accrued(account.attribution_of(attempt), attempt, calendar):
            if any(booking.amounts):
                yield booking


def difference(account: JobAccount, calendar: BillingCalendar) -> list[Booking]:
    """The bookings that make the account's entries add up to what its attempts have cost."""
    wanted_by_key = {booking.key: booking for booking in wanted(account, calendar)}
    posted_by_key = defaultdict(list)
    for entry in account.posted:
        posted_by_key[entry.key].append(entry)

    changes = []
    for key in dict.fromkeys([*wanted_by_key, *posted_by_key]):
        if key.terms.attempt_id is None:  # No attempt stands behind it, so nothing can have changed.
            continue
        target = wanted_by_key.get(key) or calendar.booking(key, NOTHING)
        changes += _changes(target, posted_by_key.get(key, []), calendar)

    # A job that cost nothing gets one entry of zero, so that it has a cost record too.
    has_zero_entry = any(key.terms.attempt_id is None for key in posted_by_key)
    if account.ended_at and not wanted_by_key and not has_zero_entry:
        terms = Terms(attempt_id=None, provider=account.site, accelerator=account.accelerator)
        key = EntryKey(account.attribution, terms, day_of(account.ended_at, calendar.zone))
        changes.append(calendar.booking(key, NOTHING))
    return changes


def _changes(target: Booking, posted: list[Booking], calendar: BillingCalendar) -> list[Booking]:
    missing = _remainder(target.amounts, posted)
    if not any(missing):
        return []
    if not calendar.is_closed(target.key.usage_day):
        return [target._replace(amounts=missing)]

    # Earlier corrections in an open month are cancelled on their own days, and one takes their place.
    # So only what a closed month counted is ever reversed on another day.
    final = [entry for entry in posted if calendar.is_closed(entry.day)]
    cancelled: dict[tuple[date, date | None], Booking] = {}
    for entry in posted:
        if not calendar.is_closed(entry.day):
            so_far = cancelled.get((entry.day, entry.reverses_day), entry._replace(amounts=NOTHING))
            cancelled[entry.day, entry.reverses_day] = so_far._replace(
                amounts=so_far.amounts.minus(entry.amounts)
            )
    correction = target._replace(amounts=_remainder(target.amounts, final))
    seconds, gpu_hours, usd, _ = correction.amounts
    if final and (seconds < 0 or gpu_hours < 0 or usd < 0):
        correction = correction._replace(reverses_day=min(entry.day for entry in final))
    return [booking for booking in [*cancelled.values(), correction] if any(booking.amounts)]


def _remainder(amounts: Amounts, entries: list[Booking]) -> Amounts:
    for entry in entries:
        amounts = amounts.minus(entry.amounts)
    return amounts
