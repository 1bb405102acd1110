from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models.functions import Lower

from gpuplatform.accounts import access
from gpuplatform.accounts.models import Role, Team, User
from gpuplatform.encryption import EncryptedTextField
from jobs.models import Job


def teams_of(user: User) -> models.QuerySet[Team]:
    """Those whose templates this user may read and add to. As with jobs, finance reads no spec."""
    return Team.objects.none() if user.role == Role.FINANCE else Team.objects.visible_to(user)


class TemplateQuerySet(models.QuerySet["Template"]):
    def visible_to(self, user: User) -> "TemplateQuerySet":
        return self.filter(team__in=teams_of(user)).select_related("team", "author")


class Template(models.Model):
    """Written by `jobs.spec_templates.changes` alone, which takes the secrets out."""

    team = models.ForeignKey(Team, models.CASCADE, related_name="templates", db_index=False)
    name = models.CharField(max_length=100)
    description = models.CharField(max_length=200, blank=True)
    spec = EncryptedTextField()
    author = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    updated_at = models.DateTimeField(auto_now=True)

    objects = TemplateQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint("team", Lower("name"), name="one_template_per_name")]

    def __str__(self) -> str:
        return self.name

    @property
    def key(self) -> str:
        """What `?template=` takes."""
        return str(self.pk)

    def may_be_changed_by(self, user: User) -> bool:
        return self.author_id == user.pk or access.manages_team(user, self.team_id)


class Share(models.Model):
    """What a job's submitter lets the team see and copy. With no row, that is nothing."""

    job = models.OneToOneField(Job, models.CASCADE, primary_key=True, related_name="share")
    variables = ArrayField(models.TextField(), default=list)  # by name
    files = models.BooleanField(default=False)

    def __str__(self) -> str:
        return f"share of job {self.job_id}"
