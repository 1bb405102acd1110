"""Sum a FOCUS export. DuckDB groups its rows by their raw text, and Python reads each group once."""

import hashlib
import heapq
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple, get_args

from costs import periods
from costs.accrual import ZERO
from costs.invoices import vocabulary
from costs.invoices.files import NULLS, REQUIRED, Export, opened, refusal
from gpuplatform.core.problems import Refusal
from gpuplatform.formats.spelling import shown

MAX_LINES = 500_000  # pairs of a cost owner's tag and a machine, in one load
FINGERPRINTS = 256
AMOUNTS = get_args(vocabulary.Kind)
# A month that begins at midnight east of Greenwich begins on the day before in UTC.
_FURTHEST_EAST = timedelta(hours=14)


class BillKey(NamedTuple):
    provider: str
    account: str
    month: date
    currency: str


@dataclass(slots=True)
class LineSums:
    """An `InvoiceLine`, still in the bill's currency."""

    compute_usd: Decimal = ZERO
    disks_and_network_usd: Decimal = ZERO
    credits_usd: Decimal = ZERO
    hours: Decimal | None = ZERO
    first_start: datetime | None = None
    last_start: datetime | None = None
    last_end: datetime | None = None

    def add_compute_time(
        self, hours: Decimal | None, first_start: datetime, last_start: datetime, last_end: datetime
    ) -> None:
        self.hours = None if hours is None or self.hours is None else self.hours + hours
        self.first_start = min(first_start, self.first_start or first_start)
        self.last_start = max(last_start, self.last_start or last_start)
        self.last_end = max(last_end, self.last_end or last_end)


@dataclass
class Bill:
    rows: int = 0
    billed: Decimal = ZERO
    lines: dict[tuple[str, str], LineSums] = field(default_factory=dict)  # by owner tag and machine
    fingerprints: list[int] = field(default_factory=list)  # a heap of the largest


def _amount(column: str, kind: str) -> str:
    """Text becomes a decimal of up to 18 digits a hundred times faster than a longer one."""
    value = column if kind == "DOUBLE" or kind.startswith("DECIMAL") else f"{column}::VARCHAR"
    return f"""coalesce(try_cast({value} AS DECIMAL(18, 12))::DECIMAL(38, 12),
                        try_cast({value} AS DECIMAL(24, 12)))"""


def _time(column: str, kind: str) -> str:
    """In UTC. Azure leaves out the seconds. A time zone is slow to apply, so only an offset gets one."""
    if kind.startswith(("TIMESTAMP", "DATE")):
        return f"make_timestamp(epoch_us({column}))"
    text = f"{column}::VARCHAR"
    return f"""CASE WHEN strlen({text}) = 17 THEN try_cast(replace({text}, 'Z', ':00Z') AS TIMESTAMP)
                    WHEN strlen({text}) <= 19 OR suffix({text}, 'Z') THEN try_cast({text} AS TIMESTAMP)
                    ELSE make_timestamp(epoch_us(try_cast({text} AS TIMESTAMPTZ))) END"""


class _Typed(NamedTuple):
    convert: Callable[[str, str], str]
    check: str
    advice: str


_AMOUNT = _Typed(_amount, "IS NOT NULL", "an amount such as 1234.56")
_TIME = _Typed(_time, "BETWEEN '2000-01-01' AND '2199-01-01'", "a time such as 2026-01-31T23:00:00Z")
_TYPED = {
    "BilledCost": _AMOUNT,
    "EffectiveCost": _AMOUNT,
    "BillingPeriodStart": _TIME,
    "ChargePeriodStart": _TIME,
    "ChargePeriodEnd": _TIME,
}
_IS_BLANK = " AND ".join(f"{column} IS NULL" for column in REQUIRED)

_KEYS = {
    "provider": "ProviderName",
    "account": "BillingAccountId",
    "currency": "BillingCurrency",
    "category": "ChargeCategory",
    "period": "BillingPeriodStart",
    # Others' tags may differ in every row, so they make no groups. Days do, to give more fingerprints.
    "our_tags": "tags",
    "our_labels": "labels",
    "day": "CASE WHEN tags IS NULL THEN ChargePeriodStart::DATE END",
    "service_category": "ServiceCategory",
    "pricing_unit": "PricingUnit",
    "unit": "quantity_unit",
}
_SUMS = {
    "is_valid": "bool_and(({checks}) IS TRUE)",
    "row_count": "count(*)",
    "billed": "sum(BilledCost)",
    "effective": "sum(EffectiveCost)",
    # A free row in hours, such as a machine's included bandwidth, would count the machine twice.
    "quantity": "sum(CASE WHEN EffectiveCost <> 0 THEN used END)",
    "first_start": "min(ChargePeriodStart)",
    "last_start": "max(ChargePeriodStart)",
    "last_end": "max(ChargePeriodEnd)",
    "least_hash": "min(hash(ChargePeriodStart, BilledCost, ResourceId))",
}
_GROUP_COLUMNS = _KEYS | _SUMS


def read_bills(path: Path, max_lines: int = MAX_LINES) -> dict[BillKey, Bill]:
    """Raises a Refusal unless every row can be read."""
    bills: dict[BillKey, Bill] = {}
    with opened(path) as export:
        # Into a table first: an error that comes in the middle of a streamed result loses its cause.
        export.database.execute(f"CREATE TEMP TABLE sums AS {_query(export)}")
        if export.database.execute("FROM sums WHERE NOT is_valid LIMIT 1").fetchall():
            raise _first_unreadable(export)
        result = export.database.execute("FROM sums")
        while groups := result.fetchmany(2000):
            for group in groups:
                _add(bills, SimpleNamespace(**dict(zip(_GROUP_COLUMNS, group, strict=True))), export)
            if sum(len(bill.lines) for bill in bills.values()) + len(bills) > max_lines:
                message = f"One load takes {MAX_LINES:,} tagged machines. Load fewer files or months at once."
                raise refusal("too_large", message)
    if not bills:
        raise refusal("empty", "It has a header and no rows.")
    return bills


def _converted(export: Export, column: str) -> str:
    return _TYPED[column].convert(column, export.types[column])


def _as_text(export: Export, column: str) -> str:
    """In Parquet, AWS's tags are a map and Google Cloud's labels a list."""
    is_nested = export.types.get(column, "").endswith((")", "]"))
    return f"to_json({column})::VARCHAR" if is_nested else f"{column}::VARCHAR"


def _if_ours(export: Export, column: str) -> str:
    text = _as_text(export, column)
    keys = " OR ".join(f"contains(lower({text}), '{key}')" for key in ("showback_cost", "skypilot"))
    return f"CASE WHEN {keys} THEN {text} END"


def _query(export: Export) -> str:
    measure = "Consumed" if {"ConsumedQuantity", "ConsumedUnit"} <= export.types.keys() else "Pricing"
    typed = ", ".join(f"{_converted(export, column)} AS {column}" for column in _TYPED)
    checks = " AND ".join(f"{column} {each.check}" for column, each in _TYPED.items())
    columns = ", ".join(f"{sql} AS {name}" for name, sql in _GROUP_COLUMNS.items()).format(checks=checks)
    return f"""
        SELECT {columns} FROM (
            SELECT * EXCLUDE (Tags) REPLACE ({typed}),
                {_if_ours(export, "Tags")} AS tags, {_if_ours(export, "x_Labels")} AS labels,
                try_cast({measure}Quantity AS DECIMAL(18, 9)) AS used, {measure}Unit AS quantity_unit
            FROM export WHERE NOT ({_IS_BLANK})
        ) GROUP BY ALL"""


def _text(value: object) -> str:
    """As PostgreSQL can store it."""
    text = "" if value is None else str(value).strip()[:300]
    return "" if text in NULLS else re.sub("[\0\ud800-\udfff]", "\ufffd", text)


def _add(bills: dict[BillKey, Bill], group: SimpleNamespace, export: Export) -> None:
    provider = vocabulary.provider_of(_text(group.provider))
    currency, category = _text(group.currency).upper(), _text(group.category).lower()
    if not provider:
        raise _bad_value(export, "ProviderName", group.provider, "a provider's name")
    if not re.fullmatch("[A-Z]{3}", currency):
        raise _bad_value(export, "BillingCurrency", group.currency, "a currency's code such as USD")
    if category not in vocabulary.CATEGORIES:
        advice = f"one of {', '.join(vocabulary.CATEGORIES).title()}"
        raise _bad_value(export, "ChargeCategory", group.category, advice)
    owner, machine = _tags(export, "x_Labels", group.our_labels)
    tagged_owner, tagged_machine = _tags(export, "Tags", group.our_tags)
    tags = owner or tagged_owner, machine or tagged_machine

    month = periods.month_of((group.period + _FURTHEST_EAST).date())
    bill = bills.setdefault(BillKey(provider, _text(group.account), month, currency), Bill())
    bill.rows += group.row_count
    bill.billed += group.billed
    line = bill.lines.setdefault(tags, LineSums())
    unit = _text(group.unit)
    kind = vocabulary.kind_of(category, _text(group.service_category), _text(group.pricing_unit) or unit)
    setattr(line, kind, getattr(line, kind) + group.effective)
    if kind == "compute_usd":
        hours = group.quantity if vocabulary.counts_machine_hours(provider, unit) else None
        times = (time.replace(tzinfo=UTC) for time in (group.first_start, group.last_start, group.last_end))
        line.add_compute_time(hours if group.effective else ZERO, *times)
    if group.billed:
        digest = hashlib.sha256(repr((tags, group.least_hash)).encode()).digest()
        keep = heapq.heappush if len(bill.fingerprints) < FINGERPRINTS else heapq.heappushpop
        keep(bill.fingerprints, int.from_bytes(digest[:7]))


def _tags(export: Export, column: str, text: str | None) -> tuple[str, str]:
    if text is None:
        return "", ""
    try:
        owner, machine = vocabulary.owner_and_machine(text)
    except ValueError:
        raise _bad_value(export, column, text, 'JSON such as {"key": "value"}') from None
    return _text(owner), _text(machine)


def _first_unreadable(export: Export) -> Refusal:
    failed = " ".join(
        f"WHEN ({_converted(export, column)} {each.check}) IS NOT TRUE THEN ['{column}', {column}::VARCHAR]"
        for column, each in _TYPED.items()
    )
    row, column, value = _first_row(export, f"CASE {failed} END", [])
    return _bad_row(row, column, value, _TYPED[column].advice)


def _bad_value(export: Export, column: str, value: object, advice: str) -> Refusal:
    text = _as_text(export, column)
    found = f"CASE WHEN {text} IS NOT DISTINCT FROM ?::VARCHAR THEN ['{column}', {text}] END"
    return _bad_row(*_first_row(export, found, [value]), advice)


def _first_row(export: Export, fault: str, parameters: list[object]) -> tuple[int, str, str | None]:
    """Only a file that is refused is read a second time, since counting rows takes one thread."""
    [(row, (column, value))] = export.database.execute(
        f"""SELECT number, {fault} AS fault FROM (SELECT row_number() OVER () AS number, * FROM export)
            WHERE fault IS NOT NULL AND NOT ({_IS_BLANK}) LIMIT 1""",
        parameters,
    ).fetchall()
    return row, column, value


def _bad_row(row: int, column: str, value: str | None, advice: str) -> Refusal:
    found = shown(_text(value)) if _text(value) else "empty"
    return refusal("bad_row", f"In row {row:,} under the header, {column} is {found}. It must be {advice}.")
