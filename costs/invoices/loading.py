"""Store the sums of an export's files: all of them, or none.

Files that are loaded together are the parts of one export, and add up. A later load restates each provider,
account and month that it holds, unless it says that it adds further parts. Stray rows restate nothing.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import fields, replace
from datetime import date
from decimal import Decimal
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from django.db import connection, transaction
from pydantic import BaseModel

from costs.accrual import ZERO
from costs.invoices.rates import parse_rates, rate_for
from costs.invoices.reading import AMOUNTS, MAX_LINES, Bill, BillKey, LineSums, read_bills
from costs.models import Invoice
from gpuplatform.accounts.audit import audit
from gpuplatform.accounts.models import User
from gpuplatform.core.locks import lock_for_transaction
from gpuplatform.core.money import to_micro
from gpuplatform.core.problems import Problem, Refusal
from gpuplatform.core.progress import progress_bar

MAX_BILLS = 2000  # files times providers, accounts and months, in one load
MAX_USD = Decimal(10) ** 12


class Part(NamedTuple):
    invoice: Invoice  # not saved yet
    bill: Bill


class Loaded(BaseModel):
    """What a load did for one provider and month."""

    provider: str
    month: date
    rows: int
    billed_usd: Decimal
    replaced_rows: int
    replaced_usd: Decimal
    is_stray: bool = False  # These rows were left out, and the month's bill stays.

    @property
    def has_shrunk(self) -> bool:
        """A restated bill seldom loses rows, so this may be only one of its parts."""
        return self.rows < self.replaced_rows


def lock() -> None:
    """Until this transaction ends, no invoice is loaded, removed or booked by another."""
    lock_for_transaction("invoices")


def load(
    files: Sequence[tuple[str, Path]], rates: str = "", add: bool = False, by: User | None = None
) -> list[Loaded]:
    """Each file comes with the name that people know it by."""
    return store(read(files, rates, by), add, by)


def read(files: Sequence[tuple[str, Path]], rates: str, by: User | None) -> list[Part]:
    given = parse_rates(rates)
    found: list[tuple[str, BillKey, Bill]] = []
    for name, path in progress_bar(files, desc="Reading files"):
        try:
            bills = read_bills(path, MAX_LINES - sum(len(bill.lines) for _, _, bill in found))
        except Refusal as refusal:
            [problem] = refusal.problems
            place = f"{name}, line {problem.line}" if problem.line else name
            raise Refusal(replace(problem, message=f"{place}: {problem.message}")) from None
        found += [(name, key, bill) for key, bill in bills.items()]
        if len(found) > MAX_BILLS:
            message = f"One load takes {MAX_BILLS:,} bills: one for each file, provider, account and month."
            raise Refusal(Problem("too_large", message))
    months: dict[str, set[date]] = defaultdict(set)
    for _, key, _ in found:
        months[key.currency].add(key.month)
    parts = []
    for name, key, bill in found:
        rate = rate_for(given, key.currency, key.month, months[key.currency])
        if rate * _size(bill) >= MAX_USD:
            raise Refusal(Problem("too_large", f"{name}: It comes to a trillion dollars or more."))
        invoice = Invoice(
            **key._asdict(),
            rate=rate,
            file=name[-300:],
            by=by,
            rows=bill.rows,
            billed_usd=bill.billed * rate,
            fingerprints=bill.fingerprints,
        )
        parts.append(Part(invoice, bill))
    return parts


def _size(bill: Bill) -> Decimal:
    effective = (abs(getattr(line, name)) for line in bill.lines.values() for name in AMOUNTS)
    return max(abs(bill.billed), sum(effective, ZERO))


@transaction.atomic
def store(parts: list[Part], add: bool, by: User | None) -> list[Loaded]:
    lock()
    by_bill: dict[tuple[date, str], list[Part]] = defaultdict(list)
    for part in parts:
        by_bill[part.invoice.month, part.invoice.provider].append(part)
    months = Counter(provider for _, provider in by_bill)
    loaded = []
    for (_, provider), of_bill in sorted(by_bill.items()):
        strays = _stray_accounts(of_bill) if months[provider] > 1 and not add else set()
        if kept := [part for part in of_bill if part.invoice.account not in strays]:
            loaded.append(_store(kept, add, by))
        if left_out := [part.invoice for part in of_bill if part.invoice.account in strays]:
            loaded.append(_summary(left_out, replaced=[], is_stray=True))
    return loaded


def _earlier(new: list[Invoice]) -> list[Invoice]:
    stored = Invoice.objects.filter(provider=new[0].provider, month=new[0].month)
    return [old for old in stored if any(_may_share_account(old, each) for each in new)]


def _stray_accounts(parts: list[Part]) -> set[str]:
    """One month's export may hold a few rows of another, which are no restatement of that one's bill."""
    by_account = defaultdict(list)
    for part in parts:
        by_account[part.invoice.account].append(part.invoice)
    return {account for account, new in by_account.items() if 2 * _rows(new) <= _rows(_earlier(new))}


def _rows(invoices: list[Invoice]) -> int:
    return sum(each.rows for each in invoices)


def _summary(new: list[Invoice], replaced: list[Invoice], is_stray: bool = False) -> Loaded:
    return Loaded(
        provider=new[0].provider,
        month=new[0].month,
        rows=_rows(new),
        billed_usd=to_micro(sum((each.billed_usd for each in new), ZERO)),
        replaced_rows=_rows(replaced),
        replaced_usd=to_micro(sum((old.billed_usd for old in replaced), ZERO)),
        is_stray=is_stray,
    )


def _store(parts: list[Part], add: bool, by: User | None) -> Loaded:
    new = [part.invoice for part in parts]
    earlier = _earlier(new)
    _refuse_repeats([*earlier, *new] if add else new)
    replaced = [] if add else earlier
    Invoice.objects.filter(pk__in=[old.pk for old in replaced]).delete()
    for part in parts:
        part.invoice.save()
        _store_lines(part)
    loaded = _summary(new, replaced)
    audit(
        by,
        "invoice.load",
        f"{loaded.provider} {loaded.month:%Y-%m}",
        files=", ".join(sorted({each.file for each in new})),
        rates=" ".join(sorted({f"{each.currency}={each.rate}" for each in new if each.currency != "USD"})),
        billed_usd=loaded.billed_usd,
        billed_usd_was=loaded.replaced_usd if replaced else None,
    )
    return loaded


def _may_share_account(one: Invoice, other: Invoice) -> bool:
    """A file that names no account may be of any."""
    return one.account == other.account or not (one.account and other.account)


def _refuse_repeats(invoices: list[Invoice]) -> None:
    """Parts of one export share next to no rows, while two versions of it share most."""
    sampled = [(invoice, set(invoice.fingerprints)) for invoice in invoices]
    for (one, ones), (other, others) in combinations(sampled, 2):
        if _may_share_account(one, other) and 4 * len(ones & others) > min(len(ones), len(others)):
            message = (
                f"{one.file} and {other.file} repeat rows of {one.provider} for {one.month:%B %Y}, "
                "so they are versions of one bill and not its parts. Load only the newest, as a whole bill."
            )
            raise Refusal(Problem("repeated", message), 409)


def _store_lines(part: Part) -> None:
    """With COPY, since making a model of each would take longer than reading a Parquet file does."""
    columns = [column.name for column in fields(LineSums)]
    statement = f"COPY costs_invoiceline (invoice_id, owner_tag, machine, {', '.join(columns)}) FROM STDIN"
    with connection.cursor() as cursor, connection.wrap_database_errors, cursor.copy(statement) as copy:
        for tags, sums in part.bill.lines.items():
            in_dollars = replace(sums, **{name: getattr(sums, name) * part.invoice.rate for name in AMOUNTS})
            copy.write_row([part.invoice.pk, *tags, *(getattr(in_dollars, name) for name in columns)])


@transaction.atomic
def remove(invoice: Invoice, by: User) -> None:
    """What was booked from it stays until the month is booked again."""
    lock()
    deleted, _ = Invoice.objects.filter(pk=invoice.pk).delete()
    if deleted:
        target = f"{invoice.provider} {invoice.month:%Y-%m}"
        audit(by, "invoice.remove", target, file=invoice.file, billed_usd=to_micro(invoice.billed_usd))
