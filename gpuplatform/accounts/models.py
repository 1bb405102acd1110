from zoneinfo import ZoneInfo

from django.contrib.auth.models import AbstractUser
from django.db import models
from django.utils import timezone as clock


class Tier(models.TextChoices):
    TEAM = "team"
    SCALE = "scale"
    ENTERPRISE = "enterprise"


class Organisation(models.Model):
    """The one row of organisation-wide settings."""

    tier = models.CharField(max_length=20, choices=Tier, default=Tier.TEAM)
    timezone = models.CharField(
        max_length=64, default="UTC", help_text="Where billing days and months begin."
    )

    class Meta:
        constraints = [models.CheckConstraint(condition=models.Q(id=1), name="one_organisation")]

    def __str__(self) -> str:
        return "Organisation"

    @classmethod
    def current(cls) -> "Organisation":
        return cls.objects.get_or_create(id=1)[0]

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)


class Role(models.TextChoices):
    """The fourth role, lead, belongs to a membership: one leads a team, not the organisation."""

    ENGINEER = "engineer"
    FINANCE = "finance"
    ADMIN = "admin"


class User(AbstractUser):
    role = models.CharField(max_length=20, choices=Role, default=Role.ENGINEER)


class TeamQuerySet(models.QuerySet["Team"]):
    def visible_to(self, user: User) -> "TeamQuerySet":
        return self if user.role in (Role.FINANCE, Role.ADMIN) else self.filter(memberships__user=user)


class Team(models.Model):
    name = models.CharField(max_length=100, unique=True)

    objects = TeamQuerySet.as_manager()

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


class Membership(models.Model):
    user = models.ForeignKey(User, models.CASCADE, related_name="memberships")
    team = models.ForeignKey(Team, models.CASCADE, related_name="memberships")
    is_lead = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "team"], name="one_membership_per_team")]

    def __str__(self) -> str:
        return f"{self.user} in {self.team}"


class CostOwner(models.Model):
    """What a job's `showback_cost_owner_ref` names, and what finance books its cost to."""

    name = models.CharField(max_length=200, unique=True)
    team = models.ForeignKey(Team, models.PROTECT, related_name="cost_owners")
    is_active = models.BooleanField(
        default=True, help_text="A retired one keeps its costs and takes no new jobs."
    )

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


class AuditEvent(models.Model):
    at = models.DateTimeField(default=clock.now, db_index=True)
    actor = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")  # None: the platform itself
    action = models.CharField(max_length=60)
    target = models.CharField(max_length=300)
    detail = models.JSONField(default=dict)

    def __str__(self) -> str:
        return f"{self.action} {self.target}"
