"""Which costs a page, an API call or an export is about."""

from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Any
from urllib.parse import urlencode

from django.db import models
from django.db.models import F, Q, QuerySet, Value

from costs.models import USAGE, Charge, CostRecord, DailyTotal, Entry, MonthlyTotal, team_ids
from costs.periods import month_end, month_of
from costs.reports.dimensions import CHARGE_FIELDS, FILTERS, LABEL_PREFIX, Dimension, dimension_named
from gpuplatform.accounts import access
from gpuplatform.accounts.models import User
from gpuplatform.core.ids import is_id
from jobs.models import Origin
from jobs.states import LIVE

ANY_LIVE_STATE = "live"
MONTHLY_FROM = timedelta(days=45)  # A shorter range is quicker from the daily totals alone.


class Bucket(models.TextChoices):
    UNPRICED = "unpriced"
    UNATTRIBUTED = "unattributed"
    ESTIMATED = "estimated"


_HAS_NO_OWNER = Q(attempt__task=None, job__cost_owner=None) | Q(
    attempt__task__isnull=False, attempt__task__cost_owner=None
)
# A closed month keeps its entries for good, so this asks the attempts and jobs as they are today.
_STILL_UNSETTLED: dict[str, Q] = {
    Bucket.UNPRICED: Q(priced=False, attempt__usd_per_hour=None),
    Bucket.UNATTRIBUTED: Q(cost_owner=None, attempt__isnull=False) & _HAS_NO_OWNER,
    Bucket.ESTIMATED: Q(estimated=True) & (Q(attempt__estimated=True) | Q(attempt__rate_estimated=True)),
}


def of_kind_usage(rows: QuerySet[Any]) -> QuerySet[Any]:
    """Jobs' entries or totals, with the `kind` that tells them from charges."""
    with_kind: QuerySet[Any] = rows.annotate(kind=Value(USAGE))
    return with_kind


@dataclass(frozen=True)
class Selection:
    """An empty field selects everything. Without a viewer, nothing is hidden."""

    start: date | None = None
    end: date | None = None  # included
    viewer: User | None = None
    team: str = ""
    cost_owner: str = ""
    user: str = ""
    provider: str = ""
    cluster: str = ""
    labels: tuple[tuple[str, str], ...] = ()  # each key with its value
    accelerator: str = ""
    spot: bool | None = None
    bucket: str = ""
    unsettled: bool = False  # only the part of `bucket` that has not been settled since
    state: str = ""
    job: int | None = None
    q: str = ""
    corrections: bool | None = None  # True: only what was posted for a closed month. False: none of that
    usage_month: str = ""  # as 2026-05
    kind: str = ""  # `USAGE` for what jobs cost, or one kind of charge

    def but(self, **changes: Any) -> "Selection":
        """A copy with these fields changed."""
        return replace(self, **changes)

    def parameters(self) -> dict[str, str]:
        """As `costs.reports.forms.read_selection` reads them."""
        values = {"from": self.start, "to": self.end, **vars(self), **self._label_filters()}
        parameters = {}
        for name, value in values.items():
            if name not in ("start", "end", "viewer", "unsettled", "labels") and value not in (None, ""):
                parameters[name] = str(value).lower() if isinstance(value, bool) else str(value)
        return parameters | {"unsettled": "true"} if self.unsettled else parameters

    def query_string(self, **more: str) -> str:
        return urlencode(self.parameters() | more)

    @property
    def is_everything(self) -> bool:
        """Whether nothing but its dates narrows it."""
        unfiltered = self.parameters().keys() <= {"from", "to"}
        return unfiltered and (self.viewer is None or access.sees_all_costs(self.viewer))

    @property
    def needs_jobs(self) -> bool:
        """Whether daily totals cannot answer it."""
        beyond_totals = any(not dimension.is_in_totals for dimension in self._filters())
        return beyond_totals or bool(self.state or self.q or self.unsettled) or self.job is not None

    @property
    def needs_entries(self) -> bool:
        """Whether stored cost records cannot answer it."""
        of_attempt = any(dimension.lookup.startswith("attempt__") for dimension in self._filters())
        return of_attempt or self.unsettled or self.corrections is not None or bool(self.usage_month)

    def _label_filters(self) -> dict[str, str]:
        return {f"{LABEL_PREFIX}{key}": value for key, value in self.labels}

    def _filters(self) -> dict[Dimension, str | bool]:
        given = {name: getattr(self, name) for name in FILTERS} | self._label_filters()
        return {dimension_named(name): wanted for name, wanted in given.items() if wanted not in (None, "")}

    def _dimension_conditions(self, per_attempt: bool) -> Q:
        found = Q()
        for dimension, wanted in self._filters().items():
            if dimension.per_attempt == per_attempt:
                found &= dimension.condition(wanted, self.end)
        return found

    def between(self, first: str = "day", last: str = "day") -> Q:
        """Rows whose column `first` is not before the range, and `last` not after it."""
        found = Q()
        if self.start:
            found &= Q((f"{first}__gte", self.start))
        if self.end:
            found &= Q((f"{last}__lte", self.end))
        return found

    def of_jobs(self) -> Q:
        """The conditions that take a job whole or not at all."""
        found = self._dimension_conditions(per_attempt=False)
        if self.kind not in ("", USAGE):
            found &= Q(pk=None)  # Not `none()`, for which Django writes no SQL.
        if self.bucket == Bucket.UNATTRIBUTED:
            found &= Q(cost_owner=None)
        if self.state:
            found &= Q(job__state__in=LIVE) if self.state == ANY_LIVE_STATE else Q(job__state=self.state)
        if self.job is not None:
            found &= Q(job=self.job)
        if self.q:
            matches = Q(job__name__icontains=self.q) | Q(username__icontains=self.q)
            matches |= Q(cost_owner__name__icontains=self.q)
            if is_id(self.q):
                matches |= Q(job=int(self.q))
            found &= matches
        return found

    def of_attempts(self) -> Q:
        """The conditions that may take a part of a job."""
        found = self._dimension_conditions(per_attempt=True)
        if self.bucket == Bucket.UNPRICED:
            found &= Q(priced=False)
        if self.bucket == Bucket.ESTIMATED:
            found &= Q(estimated=True)
        return found

    def in_buckets(self) -> Q:
        """The rows that count as unpriced, unattributed or estimated, if they are.

        Settling closed May posts minus 74 unpriced hours to June. They cancel May's hours in a range that
        holds those, and otherwise count in no bucket, so that June's is neither negative nor understated.
        """
        return Q(reverses_day=None) | Q(reverses_day__gte=self.start or date.min)

    def _of_usage(self) -> Q:
        found = self._of_days() & self.of_jobs() & self.of_attempts()
        if self.unsettled:
            found &= _STILL_UNSETTLED[self.bucket] & ~Q(job__origin=Origin.UNDONE)
        return found

    def _of_days(self) -> Q:
        found = self.between()
        if self.bucket:
            found &= self.in_buckets()
        if self.usage_month:
            found &= Q(usage_day__month_start=f"{self.usage_month}-01")
        if self.corrections is None:
            return found
        return found & (~Q(usage_day=F("day")) if self.corrections else Q(usage_day=F("day")))

    def entries(self) -> QuerySet[Entry]:
        visible = Entry.objects.visible_to(self.viewer) if self.viewer else Entry.objects.all()
        return visible.filter(self._of_usage())

    @property
    def has_charges(self) -> bool:
        """A filter on anything that only jobs have, such as a user or a GPU type, leaves them all out."""
        allowed = {*CHARGE_FIELDS, "from", "to", "corrections", "usage_month"}
        if self.bucket == Bucket.UNATTRIBUTED:
            allowed.add("bucket")
        return self.kind != USAGE and self.parameters().keys() <= allowed

    def charges(self) -> QuerySet[Any]:
        """With the columns of a daily total."""
        if not self.has_charges:
            return Charge.objects.all().as_usage().none()
        visible = Charge.objects.visible_to(self.viewer) if self.viewer else Charge.objects.all()
        found = self._of_days()
        for dimension, wanted in self._filters().items():
            assert dimension.of_charges
            found &= dimension.of_charges.condition(wanted, self.end)
        if self.kind:
            found &= Q(kind=self.kind)
        if self.bucket:
            found &= Q(cost_owner=None)
        return visible.as_usage().filter(found)

    def cost_records(self) -> QuerySet[CostRecord]:
        """Of the jobs that touch the range. `costs.reports.records` cuts them to it."""
        visible = CostRecord.objects.visible_to(self.viewer) if self.viewer else CostRecord.objects.all()
        return visible.filter(self.between("last_day", "first_day"), self.of_jobs())

    def over_its_ends(self) -> Q:
        """Of the cost records that touch the range, those that reach beyond it."""
        inside = self.between("first_day", "last_day")
        # The first condition follows from the second, and lets PostgreSQL use a small index.
        return Q(first_day__lt=F("last_day")) & ~inside if inside else Q(first_day=None)

    def usage(self, by_day: bool = True) -> list[QuerySet[Any]]:
        """The cheapest tables that hold the jobs' part once. Without `by_day`, rows may be months."""
        if self.needs_jobs:
            return [self.entries()]
        wanted = self._of_usage()
        totals = [source.filter(wanted) for source in self._totals(by_day)]
        if self.viewer is None or access.sees_all_costs(self.viewer):
            return totals
        # Totals know no user, so the viewer's own jobs outside their teams come from the entries.
        elsewhere = Entry.objects.filter(wanted, user=self.viewer).exclude(team__in=team_ids(self.viewer))
        return [*(source.visible_to(self.viewer) for source in totals), elsewhere]

    def _totals(self, by_day: bool) -> list[Any]:
        """Whole months come from the monthly totals, and the days before and after them from the daily."""
        if by_day or (self.start and self.end and self.end - self.start < MONTHLY_FROM):
            return [DailyTotal.objects.all()]
        cut_months = set()
        if self.start and self.start != month_of(self.start):
            cut_months.add(month_of(self.start))
        if self.end and self.end != month_end(self.end):
            cut_months.add(month_of(self.end))
        days = [DailyTotal.objects.filter(day__range=(month, month_end(month))) for month in cut_months]
        return [MonthlyTotal.objects.exclude(day__in=cut_months), *days]
