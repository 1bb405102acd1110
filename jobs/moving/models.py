from datetime import timedelta
from decimal import Decimal

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models import F
from django.utils import timezone

from jobs.models import Job
from jobs.states import State


class PlacementRule(models.Model):
    """The one row that says when a job moves on."""

    move_on_minutes = models.DecimalField(
        "minutes to wait at one place",
        max_digits=7,
        decimal_places=2,
        default=Decimal(15),
        validators=[MinValueValidator(0), MaxValueValidator(Decimal(7 * 24 * 60))],
        help_text="Allow for the time that machines take to start. With 0, no job moves.",
    )

    class Meta:
        constraints = [models.CheckConstraint(condition=models.Q(id=1), name="one_placement_rule")]

    def __str__(self) -> str:
        return "placement"

    @classmethod
    def current(cls) -> "PlacementRule":
        """Unsaved until an admin changes it."""
        return cls.objects.first() or cls(id=1)

    @property
    def patience(self) -> timedelta:
        return timedelta(minutes=float(self.move_on_minutes))


class Wait(models.Model):
    """Where a job last asked for machines, and since when."""

    job = models.OneToOneField(Job, models.CASCADE, primary_key=True, related_name="wait")
    places = models.JSONField()  # as `jobs.moving.places` names them, its first choice first
    since = models.DateTimeField(default=timezone.now)
    checked_at = models.DateTimeField(null=True)  # when another place was last looked for
    is_explained = models.BooleanField(default=False)  # The timeline has said what keeps it here.

    def __str__(self) -> str:
        return f"wait of job {self.job_id}"


class MoveQuerySet(models.QuerySet["Move"]):
    def under_way(self) -> "MoveQuerySet":
        """The job still has the launch that it is leaving, and nobody has asked for its end."""
        states = [State.PROVISIONING, State.RUNNING, State.RECOVERING]
        return self.filter(job__state__in=states, job__remote_name=F("remote_name"))


class Move(models.Model):
    """A job's departure from places that gave it no machines."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="moves")
    places = models.JSONField()
    to_site = models.CharField(max_length=100)  # as planned; the policies decide again at the launch
    # Of the launch that is given up. They are empty for a job that waited in our own backlog.
    remote_name = models.CharField(max_length=200, blank=True, db_index=True)
    remote_id = models.CharField(max_length=200, blank=True)
    last_attempt = models.PositiveIntegerField(null=True)  # if it got machines during the cancel
    # What it counted at before the move, in case that is withdrawn. See `jobs.moving.reserving`.
    quoted_usd_per_hour = models.DecimalField(max_digits=16, decimal_places=6, null=True)
    demand_gpus = models.DecimalField(max_digits=12, decimal_places=4, null=True)
    demand_usd_per_hour = models.DecimalField(max_digits=16, decimal_places=6, null=True)
    began_at = models.DateTimeField(default=timezone.now)
    cancelled_at = models.DateTimeField(null=True)  # set just before each cancel is sent

    objects = MoveQuerySet.as_manager()

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"move of job {self.job_id} to {self.to_site}"
