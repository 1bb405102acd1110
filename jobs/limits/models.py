from datetime import timedelta
from decimal import Decimal

from django.db import models
from django.db.models import Q
from django.urls import reverse

from gpuplatform.accounts.models import Team, User

# Each of a job's own limits, which here is its ceiling, with the column of its default.
DEFAULT_OF = {"max_duration": "default_duration", "max_cost": "default_cost"}


class Limits(models.Model):
    """Those of a team, of a user or, with neither, of the organisation. None means that it is not set."""

    team = models.OneToOneField(Team, models.CASCADE, null=True, related_name="limits")
    user = models.OneToOneField(User, models.CASCADE, null=True, related_name="limits")

    # Of each job. Where there is no default, the ceiling is the default too.
    max_duration = models.DurationField(null=True)
    default_duration = models.DurationField(null=True)
    max_cost = models.DecimalField(max_digits=12, decimal_places=2, null=True)
    default_cost = models.DecimalField(max_digits=12, decimal_places=2, null=True)
    approval_over_usd_per_hour = models.DecimalField(max_digits=14, decimal_places=6, null=True)
    # Held at once, on every provider together.
    max_gpus = models.DecimalField(max_digits=12, decimal_places=4, null=True)
    max_usd_per_hour = models.DecimalField(max_digits=14, decimal_places=6, null=True)

    class Meta:
        verbose_name_plural = "limits"
        constraints = [
            models.CheckConstraint(condition=Q(team=None) | Q(user=None), name="limits_of_team_or_user"),
            models.UniqueConstraint(
                models.Value(1), condition=Q(team=None, user=None), name="one_row_of_organisation_limits"
            ),
        ]

    def __str__(self) -> str:
        return f"limits of {self.holder}"

    def get_absolute_url(self) -> str:
        if self.team_id:
            return reverse("limits:team", args=[self.team_id])
        return reverse("limits:user", args=[self.user_id]) if self.user_id else reverse("limits:organisation")

    @property
    def of_each_job(self) -> list[timedelta | Decimal | None]:
        return [self.max_duration, self.default_duration, self.max_cost, self.default_cost]

    @property
    def is_set(self) -> bool:
        others = [self.approval_over_usd_per_hour, self.max_gpus, self.max_usd_per_hour]
        return any(value is not None for value in [*self.of_each_job, *others])

    @property
    def holder(self) -> str:
        if self.team:
            return f"team {self.team}"
        return f"user {self.user}" if self.user else "the organisation"
