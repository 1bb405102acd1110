"""A month's bills beside our figures, by provider and cost owner."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import date, timedelta
from decimal import Decimal
from functools import cached_property

from django.db.models import Max, Min, Sum

from costs import periods
from costs.accrual import ZERO
from costs.charges import posting
from costs.invoices import machines
from costs.invoices.explaining import Cause, Explanation, Finding, explain
from costs.invoices.reading import AMOUNTS, LineSums
from costs.models import Charge, ChargeKind, DailyTotal, Invoice, InvoiceLine
from costs.reports.dimensions import UNATTRIBUTED
from costs.reports.totals import one_snapshot
from gpuplatform.accounts.models import CostOwner, FormerName, Organisation
from gpuplatform.core.money import dollars, to_micro
from jobs.catalog.placement import CLOUDS
from jobs.spec.labels import decode_label, encode_label


@dataclass
class OwnerRow:
    owner: CostOwner | None  # None: our unattributed jobs, which no tag can match
    ours_usd: Decimal
    matched_usd: Decimal
    booked_usd: Decimal
    explanation: Explanation = field(default_factory=Explanation)
    held: str = ""  # why it is booked only when finance asks for that

    @property
    def name(self) -> str:
        return self.owner.name if self.owner else UNATTRIBUTED

    @property
    def parts(self) -> dict[Cause, Decimal]:
        return self.explanation.parts

    @property
    def difference_usd(self) -> Decimal:
        return self.matched_usd - self.ours_usd

    @property
    def to_book_usd(self) -> Decimal:
        return self.difference_usd - self.booked_usd if self.owner else ZERO


@dataclass
class Reconciliation:
    """Of one provider."""

    provider: str
    billed_usd: Decimal
    untagged_usd: Decimal
    unknown_tags: dict[str, Decimal]  # part of the untagged, the largest first
    last_day: date | None  # with compute on the bill
    rows: list[OwnerRow]

    def __post_init__(self) -> None:
        self.ours_usd = sum((row.ours_usd for row in self.rows), ZERO)
        self.matched_usd = sum((row.matched_usd for row in self.rows), ZERO)
        self.booked_usd = sum((row.booked_usd for row in self.rows), ZERO)
        self.to_book_usd = sum((row.to_book_usd for row in self.rows), ZERO)
        self.difference_usd = self.matched_usd - self.ours_usd

    @cached_property
    def parts(self) -> dict[Cause, Decimal]:
        of_rows = [row.parts for row in self.rows]
        sums = {cause: sum((parts.get(cause, ZERO) for parts in of_rows), ZERO) for cause in Cause}
        return {cause: usd for cause, usd in sums.items() if usd}

    @cached_property
    def findings(self) -> list[tuple[OwnerRow, Finding]]:
        found = [(row, finding) for row in self.rows for finding in row.explanation.findings]
        return sorted(found, key=lambda each: (-each[1].usd, each[1].machine))


def source_of(provider: str) -> posting.Source:
    return posting.Source(ChargeKind.INVOICE_DIFFERENCE, provider=provider)


def reconcile(month: date, explained: bool = True) -> list[Reconciliation]:
    """Of each provider with a bill. Unless `explained`, no job is read and no row is held."""
    with one_snapshot():
        bills = Invoice.objects.filter(month=month).values_list("provider").annotate(Sum("billed_usd"))
        return [_reconcile(provider, month, to_micro(usd), explained) for provider, usd in sorted(bills)]


def without_bill(month: date) -> dict[str, Decimal]:
    """Our figure for each cloud that has one, and no bill."""
    billed = Invoice.objects.filter(month=month).values("provider")
    totals = DailyTotal.objects.filter(day__gte=month, usage_day__range=(month, periods.month_end(month)))
    clouds = totals.filter(provider__in=CLOUDS).exclude(provider__in=billed)
    return {name: usd for name, usd in sorted(clouds.values_list("provider").annotate(Sum("usd"))) if usd}


def booked_without_bill(month: date) -> dict[str, dict[int | None, Decimal]]:
    """What was booked from bills that have since been removed."""
    billed = Invoice.objects.filter(month=month).values("provider")
    charges = Charge.objects.filter(kind=ChargeKind.INVOICE_DIFFERENCE, usage_day=month)
    providers = sorted(set(charges.exclude(provider__in=billed).values_list("provider", flat=True)))
    return {name: booked for name in providers if (booked := posting.posted(source_of(name), month))}


def has_unbooked(month: date) -> bool:
    rows = (row for each in reconcile(month, explained=False) for row in each.rows)
    return any(row.to_book_usd for row in rows) or bool(booked_without_bill(month))


def _owner_ids_by_tag(owners: dict[int, CostOwner]) -> dict[str, int]:
    """A machine keeps the name that its cost owner had at the launch. Today's names go first."""
    former = FormerName.objects.filter(kind=CostOwner.__name__, row_id__in=owners).order_by("pk")
    names = [*former.values_list("name", "row_id"), *((owner.name, pk) for pk, owner in owners.items())]
    loosely = {tag: pk for name, pk in names for tag in (name.lower(), encode_label(name.lower()))}
    return loosely | {tag: pk for name, pk in names for tag in (name, encode_label(name))}


def _bill(
    provider: str, month: date, owner_ids: dict[str, int]
) -> tuple[dict[int | None, dict[str, LineSums]], dict[str, Decimal]]:
    """Its lines by cost owner and machine, and the dollars of each tag that names no cost owner."""
    lines: dict[int | None, dict[str, LineSums]] = defaultdict(lambda: defaultdict(LineSums))
    unknown: dict[str, Decimal] = defaultdict(Decimal)
    stored = InvoiceLine.objects.filter(invoice__provider=provider, invoice__month=month)
    for row in stored.values_list(named=True).iterator():
        owner_id = owner_ids.get(row.owner_tag) or owner_ids.get(row.owner_tag.lower())
        line = lines[owner_id][row.machine]
        for name in AMOUNTS:
            setattr(line, name, getattr(line, name) + getattr(row, name))
        if row.first_start and row.last_start and row.last_end:
            line.add_compute_time(row.hours, row.first_start, row.last_start, row.last_end)
        if row.owner_tag and not owner_id:
            unknown[decode_label(row.owner_tag)] += sum(getattr(row, name) for name in AMOUNTS)
    largest_first = sorted(unknown.items(), key=lambda each: (-each[1], each[0]))
    return lines, {tag: to_micro(usd) for tag, usd in largest_first}


def _effective(lines: dict[str, LineSums]) -> Decimal:
    return to_micro(sum((getattr(line, name) for line in lines.values() for name in AMOUNTS), ZERO))


def _ours(provider: str, month: date) -> dict[int | None, dict[date, Decimal]]:
    """By cost owner and day, wherever a correction was counted. Retention leaves it whole."""
    of_month = {
        "provider": provider,
        "day__gte": month,
        "usage_day__range": (month, periods.month_end(month)),
    }
    usage = DailyTotal.objects.filter(**of_month)
    commitments = Charge.objects.filter(**of_month, kind=ChargeKind.UNUSED_COMMITMENT)
    ours: dict[int | None, dict[date, Decimal]] = defaultdict(lambda: defaultdict(Decimal))
    for source in (usage, commitments):
        for owner_id, day, usd in source.values_list("cost_owner", "usage_day").annotate(Sum("usd")):
            ours[owner_id][day] += usd
    return ours


def _days_on_bill(provider: str, month: date) -> tuple[date | None, date | None]:
    """From its first tagged compute, since AWS shows a tag only once it is activated, to its last compute."""
    lines = InvoiceLine.objects.filter(invoice__provider=provider, invoice__month=month)
    first = lines.exclude(owner_tag="").aggregate(at=Min("first_start"))["at"]
    last = lines.aggregate(at=Max("last_end"))["at"]
    zone = Organisation.current().zone
    return first and periods.day_of(first, zone), last and periods.day_of(last - timedelta(seconds=1), zone)


def _reconcile(provider: str, month: date, billed_usd: Decimal, explained: bool) -> Reconciliation:
    owners = CostOwner.objects.in_bulk()
    lines, unknown_tags = _bill(provider, month, _owner_ids_by_tag(owners))
    untagged = lines.pop(None, {})
    ours, booked = _ours(provider, month), posting.posted(source_of(provider), month)
    first_day, last_day = _days_on_bill(provider, month)

    tagged = {machine for own in lines.values() for machine in own if machine}
    uses = machines.uses(provider, month, (tagged | untagged.keys()) - {""}) if explained else []
    on_bill, uses_by_owner = machines.by_machine(uses), defaultdict(list)
    for use in uses:
        uses_by_owner[use.owner_id].append(use)

    rows = []
    for pk in {*lines, *booked, *(pk for pk, days in ours.items() if sum(days.values()))}:
        own = lines.get(pk, {})
        row = OwnerRow(
            owners[pk] if pk else None, sum(ours[pk].values(), ZERO), _effective(own), booked.get(pk, ZERO)
        )
        rows.append(row)
        if explained:
            row.explanation = explain(row.difference_usd, own, uses_by_owner[pk], on_bill, tagged)
            if row.to_book_usd:
                row.held = _reason_to_hold(row, bool(own), ours[pk], first_day, last_day)
    rows.sort(key=lambda row: (row.owner is None, row.name))
    return Reconciliation(provider, billed_usd, _effective(untagged), unknown_tags, last_day, rows)


def _reason_to_hold(
    row: OwnerRow, is_on_bill: bool, ours: dict[date, Decimal], first: date | None, last: date | None
) -> str:
    """A bill can be lower than our figure merely because it is incomplete."""
    parts = row.parts
    if Cause.OTHER_OWNER in parts:
        return "A job's cost owner here differs from its tag, and booking follows the tag."
    if row.difference_usd >= 0:
        return ""
    if not is_on_bill:
        return "No row of the bill has its tag. The tag may not be activated, or a file may be missing."
    uncovered = sum((usd for day, usd in ours.items() if not (first and last and first <= day <= last)), ZERO)
    if uncovered > row.ours_usd / 100 and -row.difference_usd > uncovered / 2:
        return f"{dollars(uncovered)} of our figure is from days that the tagged bill does not cover."
    if -parts.get(Cause.NOT_ON_BILL, ZERO) > row.ours_usd / 2:
        return "Most of its jobs are not on the tagged bill. A file or an account may be missing."
    return ""
