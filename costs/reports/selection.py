"""Which costs a page, an API call or an export is about."""

from dataclasses import dataclass, replace
from datetime import date
from typing import Any
from urllib.parse import urlencode

from django.db import models
from django.db.models import F, Q, QuerySet, Subquery

from costs.models import CostRecord, DailyTotal, Entry, team_ids
from gpuplatform.accounts import access
from gpuplatform.accounts.models import CostOwner, Team, User
from gpuplatform.core.ids import is_id
from jobs.states import LIVE

# What reports call a missing value. A filter takes the same words.
UNATTRIBUTED = "unattributed"
NONE = "none"
ANY_LIVE_STATE = "live"


class Bucket(models.TextChoices):
    UNPRICED = "unpriced"
    UNATTRIBUTED = "unattributed"
    ESTIMATED = "estimated"


def _named(relation: str, model: type[Team | CostOwner], name: str) -> Q:
    """By id: with a join on the name, PostgreSQL may read the days of every team to find those of one."""
    its_id = Subquery(model.objects.filter(name=name).order_by().values("id"))
    return (
        Q(**{relation: its_id}) | Q(**{relation: None}) if name == UNATTRIBUTED else Q(**{relation: its_id})
    )


def _text(column: str, value: str, blank: str) -> Q:
    return Q(**{f"{column}__in": ["", blank]} if value == blank else {column: value})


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
    accelerator: str = ""
    spot: bool | None = None
    bucket: str = ""
    state: str = ""
    job: int | None = None
    q: str = ""
    corrections: bool | None = None  # True: only what was posted for a closed month. False: none of that

    def but(self, **changes: Any) -> "Selection":
        return replace(self, **changes)

    def parameters(self) -> dict[str, str]:
        """As `costs.reports.forms.read_selection` reads them."""
        values = {name: value for name, value in vars(self).items() if name not in ("start", "end", "viewer")}
        return {
            name: str(value).lower() if isinstance(value, bool) else str(value)
            for name, value in {"from": self.start, "to": self.end, **values}.items()
            if value is not None and value != ""
        }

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
        return bool(self.user or self.state or self.q or self.job is not None)

    def between(self, first: str = "day", last: str = "day") -> Q:
        """Rows whose column `first` is not before the range, and `last` not after it."""
        found = Q(**{f"{first}__gte": self.start}) if self.start else Q()
        return found & Q(**{f"{last}__lte": self.end}) if self.end else found

    def of_jobs(self) -> Q:
        """The conditions that take a job whole or not at all."""
        found = Q()
        if self.team:
            found &= _named("team", Team, self.team)
        if self.cost_owner:
            found &= _named("cost_owner", CostOwner, self.cost_owner)
        if self.bucket == Bucket.UNATTRIBUTED:
            found &= Q(cost_owner=None)
        if self.user:
            found &= _text("username", self.user, UNATTRIBUTED)
        if self.state:
            found &= Q(job__state__in=LIVE) if self.state == ANY_LIVE_STATE else Q(job__state=self.state)
        if self.job is not None:
            found &= Q(job=self.job)
        if self.q:
            matches = Q(job__name__icontains=self.q) | Q(username__icontains=self.q)
            matches |= Q(cost_owner__name__icontains=self.q)
            found &= matches | Q(job=int(self.q)) if is_id(self.q) else matches
        return found

    def of_attempts(self) -> Q:
        """The conditions that may take a part of a job."""
        found = Q()
        if self.provider:
            found &= _text("provider", self.provider, NONE)
        if self.accelerator:
            found &= _text("accelerator", self.accelerator, NONE)
        if self.spot is not None:
            found &= Q(spot=self.spot)
        if self.bucket == Bucket.UNPRICED:
            found &= Q(priced=False)
        if self.bucket == Bucket.ESTIMATED:
            found &= Q(estimated=True)
        return found

    def _of_usage(self) -> Q:
        found = self.between() & self.of_jobs() & self.of_attempts()
        if self.corrections is None:
            return found
        return found & (~Q(usage_day=F("day")) if self.corrections else Q(usage_day=F("day")))

    def entries(self) -> QuerySet[Entry]:
        visible = Entry.objects.visible_to(self.viewer) if self.viewer else Entry.objects.all()
        return visible.filter(self._of_usage())

    def cost_records(self) -> QuerySet[CostRecord]:
        """Of the jobs that touch the range. `costs.reports.records` cuts them to it."""
        visible = CostRecord.objects.visible_to(self.viewer) if self.viewer else CostRecord.objects.all()
        return visible.filter(self.between("last_day", "first_day"), self.of_jobs())

    def usage(self) -> list[QuerySet[Any]]:
        """The cheapest tables that together hold the selection once."""
        if self.needs_jobs:
            return [self.entries()]
        if self.viewer is None or access.sees_all_costs(self.viewer):
            return [DailyTotal.objects.filter(self._of_usage())]
        # Totals know no user, so the viewer's own jobs outside their teams come from the entries.
        elsewhere = Entry.objects.filter(self._of_usage(), user=self.viewer).exclude(
            team__in=team_ids(self.viewer)
        )
        return [DailyTotal.objects.visible_to(self.viewer).filter(self._of_usage()), elsewhere]
