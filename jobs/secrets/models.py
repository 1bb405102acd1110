from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone

from gpuplatform.accounts import access
from gpuplatform.accounts.models import Team, User
from gpuplatform.encryption import EncryptedTextField
from jobs.models import Job

MAX_NAME = 200


class SecretQuerySet(models.QuerySet["Secret"]):
    def visible_to(self, user: User) -> "SecretQuerySet":
        """Without their values. Not even an admin reaches another user's own."""
        of_teams = Q(user=None) if access.is_admin(user) else Q(team__in=user.memberships.values("team"))
        return self.filter(Q(user=user) | of_teams).select_related("team", "user", "set_by").defer("value")


class Secret(models.Model):
    """A value that jobs take by its name. It belongs to a user or to a team."""

    name = models.CharField(max_length=MAX_NAME)
    value = EncryptedTextField()  # empty only if its key was lost, and `rotate_keys` discarded it
    user = models.ForeignKey(User, models.CASCADE, null=True, related_name="secrets", db_index=False)
    team = models.ForeignKey(Team, models.CASCADE, null=True, related_name="secrets", db_index=False)
    set_at = models.DateTimeField(default=timezone.now)
    set_by = models.ForeignKey(User, models.PROTECT, related_name="+", db_index=False)
    # Who has run a job with its present value. Retention removes their jobs, and not what they know.
    used_by = models.ManyToManyField(User, related_name="+")

    objects = SecretQuerySet.as_manager()

    class Meta:
        verbose_name = "stored secret"
        constraints = [
            models.UniqueConstraint(fields=["user", "name"], name="one_secret_per_user_and_name"),
            models.UniqueConstraint(fields=["team", "name"], name="one_secret_per_team_and_name"),
            models.CheckConstraint(condition=Q(user=None) ^ Q(team=None), name="secret_has_one_owner"),
        ]

    def __str__(self) -> str:
        return f"{self.name} of {self.owner}"

    def get_absolute_url(self) -> str:
        return reverse("secrets:detail", args=[self.pk])

    @property
    def owner(self) -> str:
        return f"team {self.team}" if self.team_id else f"user {self.user}"


class SecretUse(models.Model):
    """A value that a job was launched with. `Job.mask` hides it, whatever has become of the secret since."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="secret_uses")
    secret = models.ForeignKey(Secret, models.SET_NULL, null=True, related_name="uses")
    # Null once the job can print nothing more, and empty if its key was lost before that.
    value = EncryptedTextField(blank=True, null=True)
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [models.Index(fields=["job"], condition=Q(value__gt=""), name="secret_use_with_value")]

    def __str__(self) -> str:
        return f"secret of job {self.job_id}"
