"""The ledger and the sums derived from it, which only `costs.ledger` writes."""

from decimal import Decimal
from typing import Any, Self

import pgtrigger
from django.db import models
from django.db.models import F, Q
from django.db.models.functions import TruncMonth, TruncWeek
from django.utils import timezone

from gpuplatform.accounts import access
from gpuplatform.accounts.models import CostOwner, Team, User
from jobs.models import Attempt, Job

# The fields that tell one daily total from another.
TOTAL_FIELDS = [
    "day",
    "usage_day",
    "team",
    "cost_owner",
    "provider",
    "accelerator",
    "spot",
    "priced",
    "estimated",
    "reverses_day",
]
TOTAL_KEY = [f"{name}_id" if name in ("team", "cost_owner") else name for name in TOTAL_FIELDS]

models.DateField.register_lookup(TruncMonth, "month_start")
models.DateField.register_lookup(TruncWeek, "week_start")


def exact_field(**options: Any) -> "models.DecimalField[Decimal, Decimal]":
    return models.DecimalField(max_digits=24, decimal_places=6, **options)


def immutable() -> list[pgtrigger.Trigger]:
    return [pgtrigger.Protect(name="unchangeable", operation=pgtrigger.Update | pgtrigger.Delete)]


def team_ids(user: User) -> list[int]:
    """Never empty, since Django writes no SQL for an empty `IN`. No team has the id 0."""
    return list(user.memberships.values_list("team_id", flat=True)) or [0]


class JobCostQuerySet(models.QuerySet[Any]):
    def visible_to(self, user: User) -> Self:
        return self if access.sees_all_costs(user) else self.filter(Q(team__in=team_ids(user)) | Q(user=user))


class TeamCostQuerySet(models.QuerySet[Any]):
    def visible_to(self, user: User) -> Self:
        return self if access.sees_all_costs(user) else self.filter(team__in=team_ids(user))


class Correction(models.Model):
    """A change that finance made to costs, and why. It outlives the jobs, so it names none."""

    at = models.DateTimeField(default=timezone.now, db_index=True)
    author = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")  # None: a command
    change = models.TextField()
    reason = models.TextField()

    class Meta:
        triggers = immutable()

    def __str__(self) -> str:
        return self.change


class Usage(models.Model):
    """What entries and daily totals share, so that one filter and one sum serve both."""

    day = models.DateField()  # where every report counts it
    usage_day = models.DateField()  # earlier than `day` when that month was closed by then
    # Set where it takes back what a closed month counted: the first day on which that was counted.
    reverses_day = models.DateField(null=True)
    provider = models.CharField(max_length=100)
    accelerator = models.CharField(max_length=60)
    spot = models.BooleanField()
    priced = models.BooleanField()
    estimated = models.BooleanField()

    seconds = models.BigIntegerField()
    gpu_hours = exact_field()
    usd = exact_field()
    saved_usd = exact_field()

    class Meta:
        abstract = True


class Entry(Usage):
    """What one attempt added on one day, or a change to that. A job that held no machine has one of zero."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="entries")
    attempt = models.ForeignKey(Attempt, models.CASCADE, null=True, related_name="+")
    team = models.ForeignKey(Team, models.PROTECT, null=True, related_name="+", db_index=False)
    cost_owner = models.ForeignKey(CostOwner, models.PROTECT, null=True, related_name="+", db_index=False)
    user = models.ForeignKey(User, models.PROTECT, null=True, related_name="+", db_index=False)
    username = models.CharField(max_length=150)
    usd_per_gpu_hour = exact_field(null=True)
    # Today's part of a running attempt: the one row that is rewritten, until its day or its attempt ends.
    running = models.BooleanField()
    # Of the attempt and the time zone behind a running entry. See `costs.ledger.running`.
    fingerprint = models.CharField(max_length=32, blank=True, db_default="")
    correction = models.ForeignKey(
        Correction, models.PROTECT, null=True, related_name="entries", db_index=False
    )
    posted_at = models.DateTimeField()

    objects = JobCostQuerySet.as_manager()

    class Meta:
        verbose_name_plural = "entries"
        constraints = [
            models.UniqueConstraint(fields=["attempt"], condition=Q(running=True), name="one_running_entry")
        ]
        indexes = [
            models.Index(fields=["day"], name="entry_by_day"),
            models.Index(fields=["team", "day"], name="entry_by_team"),
            models.Index(fields=["username", "day"], name="entry_by_username"),
            models.Index(fields=["user", "day"], condition=Q(user__isnull=False), name="entry_by_user"),
            models.Index(
                fields=["correction"], condition=Q(correction__isnull=False), name="entry_by_correction"
            ),
        ]
        triggers = [
            pgtrigger.Protect(
                name="append_only",
                operation=pgtrigger.Update | pgtrigger.Delete,
                condition=pgtrigger.Q(old__running=False),
            )
        ]

    def __str__(self) -> str:
        return f"${self.usd} for job {self.job_id} on {self.day}"


class Total(Usage):
    """The sum of the entries, with no job or user. It stays when retention removes them."""

    team = models.ForeignKey(Team, models.PROTECT, null=True, related_name="+", db_index=False)
    cost_owner = models.ForeignKey(CostOwner, models.PROTECT, null=True, related_name="+", db_index=False)

    objects = TeamCostQuerySet.as_manager()

    class Meta:
        abstract = True


class DailyTotal(Total):
    class Meta:
        constraints = [
            models.UniqueConstraint(fields=TOTAL_FIELDS, nulls_distinct=False, name="one_total_per_day")
        ]
        indexes = [models.Index(fields=["team", "day"], name="total_by_team")]

    def __str__(self) -> str:
        return f"${self.usd} on {self.day}"


class MonthlyTotal(Total):
    """For long ranges. Its `day` and `usage_day` are the first of their months."""

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=TOTAL_FIELDS, nulls_distinct=False, name="one_total_per_month")
        ]
        indexes = [models.Index(fields=["team", "day"], name="monthly_total_by_team")]

    def __str__(self) -> str:
        return f"${self.usd} in {self.day:%Y-%m}"


class CostRecord(models.Model):
    """The sum of one job's entries. `costs.ledger.cost_records` has its rules."""

    job = models.OneToOneField(Job, models.CASCADE, primary_key=True, related_name="cost_record")
    name = models.CharField(max_length=200)
    team = models.ForeignKey(Team, models.PROTECT, null=True, related_name="+", db_index=False)
    cost_owner = models.ForeignKey(CostOwner, models.PROTECT, null=True, related_name="+", db_index=False)
    user = models.ForeignKey(User, models.PROTECT, null=True, related_name="+", db_index=False)
    username = models.CharField(max_length=150)
    provider = models.CharField(max_length=100)
    instance_type = models.CharField(max_length=100)
    zone = models.CharField(max_length=100)
    accelerator = models.CharField(max_length=60)
    spot = models.BooleanField()

    seconds = models.BigIntegerField()
    gpu_hours = exact_field()
    usd_per_gpu_hour = exact_field(null=True)
    usd = exact_field(null=True)  # None while none of it is priced
    unpriced_gpu_hours = exact_field()
    estimated_usd = exact_field()
    priced = models.BooleanField()  # all of it
    estimated = models.BooleanField()  # any of it

    # These say when a filter takes only a part of the job, which must then be summed from the entries.
    first_day = models.DateField()
    last_day = models.DateField()
    mixed = models.BooleanField()  # more than one attempt or rate
    moved = models.BooleanField()  # some entry has another owner than the job

    # The job's state, copied so that an index can sum what failed jobs cost.
    failed = models.BooleanField(db_default=False)
    # With these, the time since the last round can be added without reading the entries.
    rated_usd = models.DecimalField(max_digits=36, decimal_places=12, null=True)  # rates times GPU-hours
    longest_attempt_id = models.BigIntegerField(null=True)
    longest_seconds = models.BigIntegerField(null=True)

    objects = JobCostQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["last_day"], name="record_by_day"),
            models.Index(fields=["team", "last_day"], name="record_by_team"),
            models.Index(fields=["username", "last_day"], name="record_by_username"),
            models.Index(fields=["user", "last_day"], condition=Q(user__isnull=False), name="record_by_user"),
            models.Index(fields=["last_day"], condition=Q(moved=True), name="record_moved"),
            models.Index(F("usd").desc(nulls_last=True), name="record_by_cost"),
            models.Index(
                fields=["last_day", "first_day"],
                condition=Q(first_day__lt=F("last_day")),
                name="record_of_days",
            ),
            models.Index(
                fields=["last_day", "first_day"],
                include=["usd"],
                condition=Q(failed=True),
                name="record_failed",
            ),
        ]

    def __str__(self) -> str:
        return f"cost of job {self.job_id}"
