"""Jobs, groups, imports, undos, corrections, charges, bills, renames, closes and purges in a seeded order.

The model keeps whole hours and dollars in plain dictionaries, and shares no code with the ledger.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from random import Random
from typing import NamedTuple

import pytest
from django.utils import timezone

from costs import ledger
from costs.charges import adjustments, commitments
from costs.finance import corrections, retention, statements
from costs.finance.corrections import Signature
from costs.imports.importing import import_jobs
from costs.invoices import booking
from costs.reports import records, totals
from costs.reports.dimensions import UNATTRIBUTED
from costs.reports.selection import Bucket, Selection
from gpuplatform.accounts.changes.renaming import rename
from gpuplatform.accounts.models import CostOwner
from gpuplatform.accounts.orgfile.apply import apply_file
from jobs.models import Job, Task
from jobs.states import State
from tests.costs.imports.support import undo
from tests.costs.invoices.support import bill_row, load_rows
from tests.costs.support import assert_totals_match_entries, at, billed, get
from tests.support.organisation import make_attempt, make_job, make_task

HOUR, DAY = timedelta(hours=1), timedelta(days=1)
BUCKETS = ("unpriced_gpu_hours", "unattributed_usd", "estimated_usd")
KEPT_LAYOUTS = ("daily", "statement", "focus", "summary")


def month_of(moment):
    return date(moment.year, moment.month, 1)


def last_day(month):
    return month_of(month + 31 * DAY) - DAY


class Use(NamedTuple):
    day: date
    owner_id: int | None
    rate: int | None
    estimated: bool


@dataclass
class ModelJob:
    """One GPU for whole hours. A group is several of these with one `pk`, each with its `task`."""

    pk: int
    owner: CostOwner | None
    start: datetime
    hours: int
    rate: int | None
    estimated: bool = False
    task: int | None = None
    imported: bool = False
    booked: dict = field(default_factory=lambda: defaultdict(Counter))  # hours by `Use` and month booked

    def hours_by_use(self):
        days = ((self.start + hour * HOUR).date() for hour in range(self.hours))
        return Counter(Use(day, self.owner and self.owner.pk, self.rate, self.estimated) for day in days)

    @property
    def usd(self):
        return self.hours * (self.rate or 0)


class Books:
    def __init__(self, org, client, clock, seed):
        self.org, self.client, self.clock, self.random = org, client, clock, Random(seed)
        self.signature = Signature(org.finance, "because")
        self.jobs = []
        self.usd = Counter()  # by month booked and cost owner's id
        self.closed = {}  # each month's exports
        self.purged = set()
        self.imports = {}  # the jobs of each that stands
        self.adjusted = Counter()  # by month booked and cost owner's name
        self.bills = {}  # of the provider `local`: for each month, the tagged dollars by cost owner's name
        self.invoiced = Counter()  # by month booked, month of use and cost owner's name
        self.term = None  # of the cluster `local`: its price, its first day, and who bears what is unused

    def book(self, job):
        """A change takes back what open months hold of that use, and books the rest where it may."""
        wanted = job.hours_by_use()
        for use in wanted.keys() | job.booked.keys():
            booked = job.booked[use]
            if booked.total() == wanted[use]:
                continue
            for month in booked.keys() - self.closed.keys():
                self.usd[month, use.owner_id] -= booked.pop(month) * (use.rate or 0)
            month = month_of(timezone.now() if month_of(use.day) in self.closed else use.day)
            booked[month] = wanted[use] - booked.total()
            self.usd[month, use.owner_id] += booked[month] * (use.rate or 0)

    def draw_job(self):
        start = timezone.now() - self.random.randrange(3, 88) * DAY
        owner = self.random.choice([self.org.ranking, self.org.detection, None])
        return ModelJob(0, owner, start, self.random.randrange(1, 60), self.random.choice([None, 2, 5]))

    def run_job(self):
        job = self.draw_job()
        job.estimated = self.random.random() < 0.4
        start = f"{job.start:%Y-%m-%dT%H:%M}"
        job.pk = billed(self.org.engineer, job.owner, start, job.hours, job.rate, estimated=job.estimated).pk
        self.jobs.append(job)
        self.book(job)

    def run_group(self):
        """Three tasks that overlap, each with an owner and a rate of its own."""
        members = [self.draw_job() for _ in range(3)]
        stored = make_job(self.org.engineer, members[0].owner, State.SUCCEEDED)
        for position, member in enumerate(members):
            task = make_task(stored, f"member-{position}", member.owner)
            member.pk, member.task, member.start = stored.pk, task.pk, members[0].start - position * HOUR
            make_attempt(stored, member.start, member.hours, member.rate, task=task)
            self.jobs.append(member)
            self.book(member)

    def move_group(self):
        members = [job for job in self.jobs if job.task and job.pk not in self.purged]
        if not members:
            return
        chosen = self.random.choice(members)
        owner = self.org.detection if chosen.owner == self.org.ranking else self.org.ranking
        corrections.assign_owner(Job.objects.filter(pk=chosen.pk), owner, self.signature)
        for member in members:
            if member.pk == chosen.pk:
                member.owner = owner
                self.book(member)

    def import_job(self):
        job = self.draw_job()
        end = job.start + job.hours * HOUR
        row = (
            f"{len(self.jobs)},{job.owner or ''},1,{job.start.isoformat()},{end.isoformat()},{job.rate or ''}"
        )
        summary = import_jobs(f"job_id,cost_owner,gpus,start,end,usd_per_hour\n{row}\n".encode())
        job.pk, job.imported = Job.objects.latest("id").pk, True
        self.imports[summary.import_id] = job
        self.jobs.append(job)
        self.book(job)

    def undo_import(self):
        """The oldest, which is the likeliest to be in a closed month or past retention."""
        if len(self.imports) > 1:
            import_id = min(self.imports)
            undo(import_id, self.org.finance)
            job = self.imports.pop(import_id)
            job.hours = 0
            self.book(job)

    def correct(self):
        job = self.random.choice([job for job in self.jobs if job.hours and job.pk not in self.purged])
        stored = Job.objects.filter(pk=job.pk)
        attempts = stored.get().attempts.filter(task=job.task)
        match self.random.choice(["rate", "owner", "times"]):
            case "rate":
                job.rate = self.random.choice([rate for rate in (0, 3, 7) if rate != job.rate])
                corrections.set_rate(attempts, Decimal(job.rate), True, self.signature)
            case "owner":
                job.owner = self.org.detection if job.owner == self.org.ranking else self.org.ranking
                corrections.assign_owner(stored, job.owner, self.signature, Task.objects.filter(pk=job.task))
            case "times":
                job.hours, job.estimated = job.hours // 2 or 9, False
                end = job.start + job.hours * HOUR
                attempt = attempts.get()
                corrections.revise_attempt(attempt, attempt.usd_per_hour, job.start, end, self.signature)
        self.book(job)

    def adjust(self):
        owner = self.random.choice([self.org.ranking, self.org.detection])
        month = month_of(timezone.now() - self.random.randrange(80) * DAY)
        usd = self.random.choice([-30, 4, 55])
        adjustments.adjust(self.org.finance, owner, month, Decimal(usd), "because")
        self.adjusted[month_of(timezone.now()) if month in self.closed else month, owner.name] += usd

    def commit(self):
        """In place of the last term. Imported jobs ran elsewhere."""
        price, first = self.random.choice([100, 3000]), date(2026, 1, 1) + self.random.randrange(60) * DAY
        unused_to = self.random.choice(["pro-rata", "pro-rata", self.org.detection.name])
        term = f"{{usd_per_month: {price}, from: {first}, unused_to: {unused_to}}}"
        apply_file(f"clusters: [{{name: local, commitment: {term}}}]")
        self.term = price, first, unused_to

    def load_bill(self, month=None):
        """Twice, and with an untagged row."""
        month = month or month_of(timezone.now() - self.random.randrange(80) * DAY)
        owners = self.random.sample([self.org.ranking, self.org.detection], self.random.randint(1, 2))
        self.bills[month] = {owner.name: self.random.randrange(900) for owner in owners}
        tagged = [*self.bills[month].items(), ("", 77)]
        for _ in range(2):
            load_rows(
                *(bill_row(usd, name, "", f"{month}T01:00", ProviderName="local") for name, usd in tagged)
            )

    def restate_bill(self):
        """The oldest, which is the likeliest to be in a closed month or past retention."""
        self.load_bill(min(self.bills))
        self.book_bills()

    def book_bills(self):
        unused = dict(self.unused_commitment())
        for month, bill in self.bills.items():
            booking.book(month, self.org.finance, lambda *_: True)
            assert booking.book(month, self.org.finance) == ([], [])
            booked_in, used_in = month_of(timezone.now()) if month in self.closed else month, f"{month:%Y-%m}"
            for owner in (self.org.ranking, self.org.detection):
                jobs = [job for job in self.jobs if job.owner == owner and job.rate and not job.imported]
                uses = [each for job in jobs for each in job.hours_by_use().items()]
                ours = sum(hours * use.rate for use, hours in uses if month_of(use.day) == month)
                ours += unused.get((used_in, owner.name), 0)
                ours += sum(usd for key, usd in self.invoiced.items() if key[1:] == (used_in, owner.name))
                self.invoiced[f"{booked_in:%Y-%m}", used_in, owner.name] += bill.get(owner.name, 0) - ours
                there = Selection(provider="local", cost_owner=owner.name, usage_month=used_in)
                assert totals.total(there).usd == bill.get(owner.name, 0)

    def set_gl_code(self):
        CostOwner.objects.filter(pk=self.org.ranking.pk).update(gl_code=self.random.randrange(9999))

    def rename_team(self):
        team = self.random.choice([self.org.search, self.org.vision])
        rename(team, f"{team.name}x", self.org.admin)

    def close(self):
        """The oldest month that is open, if it is over."""
        month = max(self.closed) + 31 * DAY if self.closed else date(2026, 1, 1)
        month = month_of(month)
        if month < month_of(timezone.now()):
            statements.close(month, self.org.finance)
            self.closed[month] = self.exports(month, ("records", *KEPT_LAYOUTS))

    def wait(self):
        self.clock.shift(self.random.randrange(20, 50) * DAY)
        self.run_job()

    def purge(self):
        removed = retention.purge()
        gone = {job.pk for job in self.jobs} - set(Job.objects.values_list("id", flat=True))
        if removed:
            for month, exports in self.closed.items():
                exports |= self.exports(month, ["records"])  # the one layout that loses expired jobs
        self.purged = gone

    def exports(self, month, layouts):
        dates = {"from": month, "to": last_day(month)}
        return {layout: get(self.org.finance, "export", layout=layout, **dates) for layout in layouts}

    def check_totals(self):
        ids = dict(CostOwner.objects.values_list("name", "id")) | {UNATTRIBUTED: None}
        found = totals.breakdown(Selection(kind="usage"), "month", "cost_owner")
        usd = {
            (date.fromisoformat(f"{month}-01"), ids[owner]): each.usd
            for (month, owner), each in found.items()
        }
        assert {key: value for key, value in usd.items() if value} == {
            key: value for key, value in self.usd.items() if value
        }
        total = totals.total(Selection(kind="usage"))
        assert total.gpu_hours == sum(job.hours for job in self.jobs)
        assert total.unpriced_gpu_hours == sum(job.hours for job in self.jobs if job.rate is None)
        assert total.unattributed_usd == sum(job.usd for job in self.jobs if not job.owner)
        assert total.estimated_usd == sum(job.usd for job in self.jobs if job.estimated)
        if not self.purged:
            assert_totals_match_entries()

    def unused_commitment(self):
        """By month of use and cost owner's name, in exact fractions."""
        price, first, unused_to = self.term
        names = dict(CostOwner.objects.values_list("id", "name")) | {None: UNATTRIBUTED}
        days = Counter(month_of(first + n * DAY) for n in range((timezone.localdate() - first).days + 1))
        used = defaultdict(Counter)
        for job in self.jobs:
            for use, hours in job.hours_by_use().items():
                if use.day >= first and use.rate and not job.imported:
                    used[month_of(use.day)][names[use.owner_id]] += hours * use.rate
        for month, count in days.items():
            unused = Fraction(price * count, last_day(month).day) - used[month].total()
            shares = (used[month] or {UNATTRIBUTED: 1}) if unused_to == "pro-rata" else {unused_to: 1}
            for name, share in shares.items():
                yield (f"{month:%Y-%m}", name), unused * share / sum(shares.values())

    def check_charges(self):
        found = totals.breakdown(Selection(kind="adjustment"), "month", "cost_owner")
        expected = {(f"{month:%Y-%m}", name): usd for (month, name), usd in self.adjusted.items() if usd}
        assert {key: spend.usd for key, spend in found.items()} == expected
        found = totals.breakdown(Selection(kind="unused_commitment"), "usage_month", "cost_owner")
        expected = dict(self.unused_commitment())
        for key in found.keys() | expected.keys():
            assert abs(Fraction(found.get(key, totals.Spend()).usd) - expected.get(key, 0)) < 2e-6, key

    def check_invoices(self):
        found = totals.breakdown(Selection(kind="invoice_difference"), "month", "usage_month", "cost_owner")
        for key in found.keys() | self.invoiced.keys():
            assert abs(Fraction(found.get(key, totals.Spend()).usd) - self.invoiced[key]) < 4e-6, key

    def check_buckets(self):
        start = timezone.localdate() - self.random.randrange(90) * DAY
        for selection in (Selection(month_of(timezone.now())), Selection(start, start + 40 * DAY)):
            selection = selection.but(kind="usage")
            for group in ("team", "day"):
                total, rows = totals.summary(selection, group)
                for spend in (total, *(row.spend for row in rows)):
                    assert min(getattr(spend, name) for name in BUCKETS) >= 0
            for bucket, name in zip(Bucket, BUCKETS, strict=True):
                kept = getattr(totals.retained(selection), name)
                listed = records.listed(selection.but(bucket=bucket), limit=1000)
                column = "gpu_hours" if bucket == Bucket.UNPRICED else "total_usd"
                assert sum(getattr(record, column) or 0 for record in listed) == kept

    def check_closed_months(self):
        for month, exports in self.closed.items():
            assert self.exports(month, exports) == exports

    def behind(self, url):
        """The dollars and GPU-hours in the rows of a records page, with what it says has no record."""
        page = self.client.get(url).context
        if url.startswith("/costs/charges/"):
            return sum(charge.usd for charge in page["page"]), 0
        expired = page["expired"] or totals.Spend()
        usd = sum(record.total_usd or 0 for record in page["records"]) + expired.usd
        usd += page["total"].charges_usd
        return usd, sum(record.gpu_hours for record in page["records"]) + expired.gpu_hours

    def check_links(self):
        """One month's, since pages are slow."""
        month = self.random.choice([*self.closed, month_of(timezone.now())])
        finance = self.client.get(f"/costs/finance/?month={month:%Y-%m}").context
        for line, url in self.random.sample(finance["lines"], min(2, len(finance["lines"]))):
            usd, gpu_hours = self.behind(url)
            assert gpu_hours == line.gpu_hours
            assert abs(usd - line.usd) < Decimal("0.01")
        for bucket in Bucket.values:
            if finance[bucket].jobs:
                assert self.behind(finance["bucket_urls"][bucket]) == (
                    finance[bucket].usd,
                    finance[bucket].gpu_hours,
                )
        spend = self.client.get("/costs/", {"from": month, "to": last_day(month)}).context
        for row in spend["rows"]:
            assert self.behind(row.jobs_url) == (row.spend.usd, row.spend.gpu_hours)


@pytest.mark.parametrize(
    ("seed", "rounds"), [(1, 2), *(pytest.param(seed, 4, marks=pytest.mark.thorough) for seed in range(2, 6))]
)
def test_the_books_stay_true(org, client, time_machine, settings, seed, rounds):
    settings.SESSION_COOKIE_AGE = 10**9
    time_machine.move_to(at("2026-04-01T12:00"), tick=False)
    client.force_login(org.finance)
    books = Books(org, client, time_machine, seed)
    books.run_job()
    books.run_group()
    books.commit()
    books.load_bill(date(2026, 2, 1))
    books.book_bills()
    steps = [books.correct] * 4 + [books.close, books.wait, books.purge] * 2
    steps += [books.run_job, books.run_group, books.move_group, books.rename_team]
    steps += [books.import_job, books.import_job, books.undo_import]
    steps += [books.adjust, books.commit, books.set_gl_code]
    steps += [books.load_bill, books.restate_bill, books.book_bills]
    for _ in range(rounds):
        for step in books.random.sample(steps, len(steps)):
            step()
            ledger.post_due()
            commitments.post_due()
            books.check_totals()
            books.check_charges()
            books.check_invoices()
            books.check_buckets()
            books.check_closed_months()
            books.check_links()
    assert books.purged
    assert any(booked_in != used_in for booked_in, used_in, _ in books.invoiced)
    assert len(books.closed) > 2
