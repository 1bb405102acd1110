from datetime import datetime
from zoneinfo import ZoneInfo

from django.contrib.auth.models import AbstractUser
from django.core.exceptions import ValidationError
from django.db import models
from django.db.models.functions import Lower, Upper
from django.utils import timezone as clock
from knox.models import AuthToken

from gpuplatform.accounts.names import validate_cost_owner_name, validate_team_name


class Tier(models.TextChoices):
    TEAM = "team"
    SCALE = "scale"
    ENTERPRISE = "enterprise"


class SkyLaunchMode(models.TextChoices):
    ENFORCE = "enforce"
    WARN = "warn"  # A launch with `sky` that the policies would refuse goes through.


class Organisation(models.Model):
    """The one row of organisation-wide settings."""

    tier = models.CharField(max_length=20, choices=Tier, default=Tier.TEAM)
    timezone = models.CharField(
        max_length=64, default="UTC", help_text="Where billing days and months begin."
    )
    # After the tier was lowered, the longer retention holds until then.
    retention_lowers_at = models.DateTimeField(null=True, blank=True)
    is_sample = models.BooleanField(default=False, editable=False)  # filled by `up --demo`
    sky_launch_mode = models.CharField(
        max_length=10, choices=SkyLaunchMode, default="enforce", db_default="enforce", editable=False
    )
    # Jobs that began before then may have been let through, and still recover.
    warn_ended_at = models.DateTimeField(null=True, editable=False)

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
    # Set while a sign-on group raises the role: the one to go back to on leaving that group.
    role_before_group = models.CharField(max_length=20, choices=Role, blank=True)
    # When the newest one-time password link was made. No other link works, and with None no link does.
    password_link_at = models.DateTimeField(null=True, editable=False)

    class Meta:
        constraints = [
            # Sign-in ignores case.
            models.UniqueConstraint(
                Lower("username"), name="one_username", violation_error_message="That username is taken."
            )
        ]
        # `iexact` compares in upper case.
        indexes = [
            models.Index(Upper("username"), name="username_iexact"),
            models.Index(Upper("email"), name="user_email_iexact"),
        ]

    def has_perm(self, perm: str, obj: object = None) -> bool:
        """Only Django's admin asks. The role answers, and `is_superuser` counts for nothing."""
        return self.is_active and self.role == Role.ADMIN

    def has_module_perms(self, app_label: str) -> bool:
        return self.has_perm(app_label)


class ApiToken(AuthToken):  # type: ignore[misc]
    """Knox keeps the hash and the expiry."""

    name: "models.CharField[str, str]" = models.CharField(max_length=100)
    last_used_at: "models.DateTimeField[datetime, datetime | None]" = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.name


class TeamQuerySet(models.QuerySet["Team"]):
    def visible_to(self, user: User) -> "TeamQuerySet":
        return self if user.role in (Role.FINANCE, Role.ADMIN) else self.filter(memberships__user=user)


class Team(models.Model):
    name = models.CharField(max_length=100, unique=True, validators=[validate_team_name])
    # SkyPilot's, for the jobs that the platform launches. Empty: that of the platform's account.
    workspace = models.CharField(max_length=63, blank=True, db_default="", default="")

    objects = TeamQuerySet.as_manager()

    class Meta:
        ordering = ["name"]
        indexes = [models.Index(Upper("name"), name="team_name_iexact")]

    def __str__(self) -> str:
        return self.name


class Membership(models.Model):
    user = models.ForeignKey(User, models.CASCADE, related_name="memberships")
    team = models.ForeignKey(Team, models.CASCADE, related_name="memberships")
    is_lead = models.BooleanField(default=False)
    # Whether the place, and the lead, came from a group and so follow it at each sign-in.
    from_group = models.BooleanField(default=False)
    lead_from_group = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "team"], name="one_membership_per_team")]

    def __str__(self) -> str:
        return f"{self.user} in {self.team}"


class GroupRule(models.Model):
    """What being in a group of the identity provider gives: a role, a place in a team, or both."""

    group = models.CharField(max_length=300, help_text="As the provider spells it in the groups claim.")
    role = models.CharField(max_length=20, choices=Role, blank=True)
    team = models.ForeignKey(Team, models.CASCADE, null=True, blank=True, related_name="group_rules")
    is_lead = models.BooleanField("leads the team", default=False)

    class Meta:
        ordering = ["group"]
        verbose_name = "sign-on group"
        constraints = [
            models.UniqueConstraint(fields=["group", "team"], name="one_rule_per_team", nulls_distinct=False)
        ]

    def __str__(self) -> str:
        return f"{self.group} in {self.team}" if self.team else self.group

    def clean(self) -> None:
        if self.is_lead and self.team is None:
            raise ValidationError("Name the team that this group leads.")


def validate_gl_code(code: str) -> None:
    if not code.isprintable():
        raise ValidationError("Write the code on one line, without tabs or special spaces.")


class CostOwner(models.Model):
    """What a job's `showback_cost_owner_ref` names, and what finance books its cost to."""

    name = models.CharField(max_length=200, unique=True, validators=[validate_cost_owner_name])
    team = models.ForeignKey(Team, models.PROTECT, related_name="cost_owners")
    is_active = models.BooleanField(
        default=True, help_text="A retired one keeps its costs and takes no new jobs."
    )
    gl_code = models.CharField(
        "GL code", max_length=100, blank=True, db_default="", default="", validators=[validate_gl_code]
    )

    class Meta:
        ordering = ["name"]
        indexes = [models.Index(Upper("name"), name="cost_owner_name_iexact")]

    def __str__(self) -> str:
        return self.name


class FormerName(models.Model):
    """What a renamed user, team or cost owner was called, which an old organisation file may still say."""

    kind = models.CharField(max_length=20)  # The model's name.
    row_id = models.BigIntegerField()
    name = models.CharField(max_length=200, db_index=True)  # In lower case.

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

    @property
    def details(self) -> list[tuple[str, object]]:
        """The parts of the detail that say something."""
        return [(name, value) for name, value in self.detail.items() if value not in (None, "")]
