from django.core.validators import RegexValidator
from django.db import models

from gpuplatform.accounts import access
from gpuplatform.accounts.models import Team, User
from jobs.spec.volumes import NAME

validate_name = RegexValidator(
    rf"\A(?a:{NAME.pattern})\Z", "Use its name in `sky volumes ls`: letters, digits, dots, hyphens and _."
)


class VolumeQuerySet(models.QuerySet["Volume"]):
    def visible_to(self, user: User) -> "VolumeQuerySet":
        return self if access.is_admin(user) else self.filter(teams__memberships__user=user).distinct()


class Volume(models.Model):
    """One of the SkyPilot server's volumes. SkyPilot itself lets anyone mount it."""

    name = models.CharField(max_length=253, unique=True, validators=[validate_name])
    site = models.CharField(max_length=100)
    teams: "models.ManyToManyField[Team, Grant]" = models.ManyToManyField(
        Team, through="Grant", related_name="volumes"
    )

    objects = VolumeQuerySet.as_manager()

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def team_names(self) -> list[str]:
        return sorted(team.name for team in self.teams.all())


class Grant(models.Model):
    volume = models.ForeignKey(Volume, models.CASCADE, db_index=False)
    team = models.ForeignKey(Team, models.CASCADE)

    class Meta:
        verbose_name_plural = "volumes"  # as a team that cannot be deleted is told
        constraints = [models.UniqueConstraint(fields=["volume", "team"], name="one_grant_per_team")]

    def __str__(self) -> str:
        return f"{self.volume} for {self.team}"
