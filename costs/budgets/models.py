from typing import Self

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone

from costs.budgets.access import may_set, users_led_by
from gpuplatform.accounts import access
from gpuplatform.accounts.models import CostOwner, Team, User
from jobs.models import Job

OwnerKey = tuple[str, int | None]  # A job's column, and the id in it.
EVERYONE: OwnerKey = ("organisation", None)


def owner_keys(user_id: int | None, team_id: int | None, cost_owner_id: int | None) -> list[OwnerKey]:
    """Whose budgets a job with these owners counts against."""
    return [EVERYONE, ("user", user_id), ("team", team_id), ("cost_owner", cost_owner_id)]


class Period(models.TextChoices):
    WEEK = "week"
    MONTH = "month"
    QUARTER = "quarter"
    YEAR = "year"


class Action(models.TextChoices):
    ALERT = "alert", "Alert only"
    BLOCK = "block", "Block new jobs"
    STOP = "stop", "Block new jobs and stop running ones"


def default_thresholds() -> list[int]:
    return [50, 80, 100]


class BudgetQuerySet(models.QuerySet["Budget"]):
    def visible_to(self, user: User) -> Self:
        if access.sees_all_costs(user):
            return self
        teams = user.memberships.values("team")
        of_teams = Q(team__in=teams) | Q(cost_owner__team__in=teams)
        return self.filter(of_teams | Q(user=user) | Q(user__in=users_led_by(user)))

    def covering(self, user_id: int | None, team_id: int | None, cost_owner_id: int | None) -> Self:
        """Those that a job with these owners counts against."""
        owners = {"user": user_id, "team": team_id, "cost_owner": cost_owner_id}
        known = [(name, pk) for name, pk in owners.items() if pk is not None]
        return self.filter(Q(*known, organisation=True, _connector=Q.OR))

    def with_owners(self) -> Self:
        order = ["-organisation", "team__name", "cost_owner__name", "user__username", "usd"]
        return self.select_related("team", "user", "cost_owner__team").order_by(*order)


class Budget(models.Model):
    team = models.ForeignKey(Team, models.CASCADE, null=True, related_name="budgets")
    user = models.ForeignKey(User, models.CASCADE, null=True, related_name="budgets")
    cost_owner = models.ForeignKey(CostOwner, models.CASCADE, null=True, related_name="budgets")
    organisation = models.BooleanField(default=False, db_default=False)
    period = models.CharField(max_length=10, choices=Period, default=Period.MONTH)
    usd = models.DecimalField(max_digits=18, decimal_places=6)
    thresholds = ArrayField(models.PositiveSmallIntegerField(), default=default_thresholds)  # in percent
    action = models.CharField(max_length=10, choices=Action, default=Action.ALERT)
    set_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    is_sample = models.BooleanField(default=False)  # the demo's: its alerts reach the inbox alone

    objects = BudgetQuerySet.as_manager()

    class Meta:
        constraints = [
            models.CheckConstraint(
                condition=Q(team__isnull=False, user=None, cost_owner=None, organisation=False)
                | Q(team=None, user__isnull=False, cost_owner=None, organisation=False)
                | Q(team=None, user=None, cost_owner__isnull=False, organisation=False)
                | Q(team=None, user=None, cost_owner=None, organisation=True),
                name="budget_has_one_owner",
            ),
            models.CheckConstraint(condition=Q(usd__gt=0), name="budget_is_positive"),
            models.UniqueConstraint(
                fields=["team", "user", "cost_owner", "period"],
                nulls_distinct=False,
                name="one_budget_per_period",
            ),
        ]

    def __str__(self) -> str:
        return f"{self.period}ly budget of {self.owner}"

    def get_absolute_url(self) -> str:
        return reverse("budgets:detail", args=[self.pk])

    @property
    def owner(self) -> str:
        if self.organisation:
            return "the organisation"
        if self.cost_owner_id:
            return f"cost owner {self.cost_owner}"
        return f"team {self.team}" if self.team_id else f"user {self.user}"

    @property
    def owner_key(self) -> OwnerKey:
        ids = {"team": self.team_id, "user": self.user_id, "cost_owner": self.cost_owner_id}
        return next(((column, pk) for column, pk in ids.items() if pk), EVERYONE)

    @property
    def owning_team(self) -> Team | None:
        """Whose members see it, and whose leads set it."""
        return self.cost_owner.team if self.cost_owner else self.team

    @property
    def is_enforced(self) -> bool:
        return self.action != Action.ALERT

    def may_be_set_by(self, user: User) -> bool:
        return may_set(user, self.owning_team, self.user)

    def covers(self) -> Q:
        """Its jobs, or their entries. A job may bear a username from before that account was made."""
        if self.organisation:
            return Q(pk__isnull=False)  # An empty Q would vanish when it is joined with another.
        if self.cost_owner_id:
            return Q(cost_owner=self.cost_owner_id)
        if self.user is None:
            return Q(team=self.team_id)
        return Q(user=self.user_id) | Q(user=None, username=self.user.username)


class Cause(models.TextChoices):
    THRESHOLD = "threshold"
    FORECAST = "forecast"
    USED_UP = "used_up"  # jobs are refused from now on


class Alert(models.Model):
    """That an alert has fired, so that it does not fire again."""

    budget = models.ForeignKey(Budget, models.CASCADE, related_name="alerts")
    period = models.CharField(max_length=10, choices=Period)
    period_start = models.DateField(db_index=True)
    cause = models.CharField(max_length=10, choices=Cause)
    percent = models.PositiveSmallIntegerField()
    at = models.DateTimeField(default=timezone.now)
    used_usd = models.DecimalField(max_digits=24, decimal_places=6)
    budget_usd = models.DecimalField(max_digits=18, decimal_places=6)
    # The latest amount that it was true of. None once a change to the budget lets it fire again.
    holds_for_usd = models.DecimalField(max_digits=18, decimal_places=6, null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["budget", "period", "period_start", "cause", "percent"],
                condition=Q(holds_for_usd__isnull=False),
                name="alert_fires_once",
            )
        ]

    def __str__(self) -> str:
        return f"{self.cause} {self.percent}% of budget {self.budget_id}"


class StopWarning(models.Model):
    """A job that runs on a `stop` budget which is used up."""

    budget = models.ForeignKey(Budget, models.CASCADE, related_name="warnings", db_index=False)
    job = models.ForeignKey(Job, models.CASCADE, related_name="+")
    stop_at = models.DateTimeField(null=True)  # None: an emergency, which runs on

    class Meta:
        constraints = [models.UniqueConstraint(fields=["budget", "job"], name="one_warning_per_job")]

    def __str__(self) -> str:
        return f"warning to job {self.job_id}"


class RestartCheck(models.Model):
    """That the budgets have judged a cluster which `sky start` restarted."""

    job = models.OneToOneField(Job, models.CASCADE, primary_key=True, related_name="budget_check")
    stop_at = models.DateTimeField(null=True)  # None: it may stay

    def __str__(self) -> str:
        return f"check of job {self.job_id}"
