from typing import Any

from django.conf import settings
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models import Q
from django.utils import timezone

from gpuplatform.accounts.models import Team, User
from gpuplatform.encryption import EncryptedTextField
from gpuplatform.notifications.models import Notification
from jobs.catalog.models import Cluster
from jobs.models import Job, Task
from jobs.states import State
from reaper.prometheus.address import Endpoint, validate_labels, validate_url
from reaper.rules.decision import Condition
from reaper.rules.rule import LIMITS, Mode, Rule

MODES = {mode.value: mode.title() for mode in Mode}
CONDITIONS = {
    Condition.IDLE.value: "Idle",
    Condition.UNDERUSED.value: "Underused",
    Condition.PARTIAL.value: "Partly used",
    Condition.HUNG.value: "Probably hung",
    Condition.UNKNOWN.value: "Unmonitored",
    Condition.STARTING.value: "Starting",
    Condition.BUSY.value: "Busy",
}


class Exemption(models.TextChoices):
    """Why a job would not be stopped, though idle."""

    DEV = "dev", "Dev environment"
    REPLICA = "replica", "A replica or pool worker: SkyPilot would replace it"
    SNOOZED = "snoozed", "Snoozed"
    RULE_OFF = "rule_off", "The rule is off"
    RULE_WARNS = "rule_warns", "The rule only warns"
    EMERGENCY = "emergency", "Emergency: only warned"
    PREDATES = "predates", "Predates the platform: only warned"
    BRAKE = "brake", "Held by the brake"
    UNSEEN = "unseen", "Held: the warning has not reached its owner"
    STALE = "stale", "Held: its state is out of date"


def _between(least: float, most: float) -> list[Any]:
    return [MinValueValidator(least), MaxValueValidator(most)]


_IN_RANGE = {name: _between(*limits) for name, limits in LIMITS.items()}


class ReaperSettings(models.Model):
    """The one row that holds the organisation's rule, and the limits on the reaper."""

    mode = models.CharField(max_length=4, choices=MODES, default=Rule.mode)
    threshold = models.FloatField(default=Rule.threshold, validators=_IN_RANGE["threshold"])
    window_minutes = models.FloatField(default=Rule.window_minutes, validators=_IN_RANGE["window_minutes"])
    grace_minutes = models.FloatField(default=Rule.grace_minutes, validators=_IN_RANGE["grace_minutes"])
    startup_minutes = models.FloatField(default=Rule.startup_minutes, validators=_IN_RANGE["startup_minutes"])
    max_stops_per_sweep = models.PositiveIntegerField(default=5, validators=_between(1, 10_000))
    brake_jobs = models.PositiveIntegerField(
        default=5,
        validators=_between(2, 10_000),
        help_text="The brake needs this many jobs of a cluster to read zero, and more than half of them.",
    )
    max_snooze_hours = models.PositiveIntegerField(default=24, validators=_between(1, 720))

    class Meta:
        verbose_name_plural = "reaper settings"
        constraints = [models.CheckConstraint(condition=Q(id=1), name="one_reaper")]

    def __str__(self) -> str:
        return "Reaper settings"

    @classmethod
    def current(cls) -> "ReaperSettings":
        return cls.objects.get_or_create(id=1)[0]


class TeamRule(models.Model):
    """Where a team's rule differs. What is empty follows the organisation's."""

    team = models.OneToOneField(Team, models.CASCADE, related_name="reaper_rule")
    mode = models.CharField(max_length=4, choices=MODES, blank=True)
    threshold = models.FloatField(null=True, blank=True, validators=_IN_RANGE["threshold"])
    window_minutes = models.FloatField(null=True, blank=True, validators=_IN_RANGE["window_minutes"])
    grace_minutes = models.FloatField(null=True, blank=True, validators=_IN_RANGE["grace_minutes"])
    startup_minutes = models.FloatField(null=True, blank=True, validators=_IN_RANGE["startup_minutes"])

    def __str__(self) -> str:
        return f"idle rule of {self.team}"


class PrometheusServer(models.Model):
    """Holds one Kubernetes cluster's dcgm-exporter series. Without one, PROMETHEUS_URL does."""

    cluster = models.OneToOneField(Cluster, models.CASCADE, related_name="prometheus")
    url = EncryptedTextField(blank=True, validators=[validate_url], help_text="Default: PROMETHEUS_URL.")
    labels = models.JSONField(
        default=dict,
        blank=True,
        validators=[validate_labels],
        help_text='On a shared server, the labels of this cluster: {"cluster": "prod"}.',
    )

    def __str__(self) -> str:
        return f"Prometheus of {self.cluster}"

    def clean(self) -> None:
        self.labels = self.labels or {}  # A form gives None for an empty box.
        if self._state.adding and self.cluster_id:
            self.cluster.check_is_kubernetes()

    @property
    def address(self) -> Endpoint | None:
        url = self.url or settings.PROMETHEUS_URL
        return Endpoint(url, tuple(sorted(self.labels.items()))) if url else None


def _task_field() -> "models.ForeignKey[Task | None, Task | None]":
    """Empty for a job with one task. A task goes only with its job, so nothing looks these rows up by it."""
    return models.ForeignKey(
        Task, models.DO_NOTHING, null=True, related_name="+", db_index=False, db_constraint=False
    )


class ReadingBlock(models.Model):
    """One node's readings in one hour, packed by `reaper.readings.store`."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="+", db_index=False)
    task = _task_field()
    hour = models.IntegerField()  # since 1970
    node = models.CharField(max_length=120)
    gpus = models.CharField(max_length=1000)  # the node's names for them, with commas between
    frames = models.BinaryField()
    memory = models.BinaryField(default=b"", db_default=b"")
    needs_tally = models.BooleanField(default=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["job", "hour", "node", "gpus", "task"], nulls_distinct=False, name="one_block_an_hour"
            )
        ]
        indexes = [models.Index(fields=["job"], condition=Q(needs_tally=True), name="block_to_tally")]

    def __str__(self) -> str:
        return f"readings of job {self.job_id} in hour {self.hour}"


class WatchQuerySet(models.QuerySet["Watch"]):
    def running(self) -> "WatchQuerySet":
        return self.filter(job__state=State.RUNNING, job__stop_requested_at=None, measured_at__isnull=False)

    def ranked(self) -> "WatchQuerySet":
        """An unknown price is not a low one, so the unpriced come first."""
        return self.order_by(models.F("wasted_usd_per_hour").desc(nulls_first=True), "-wasted_gpus", "job")


class Watch(models.Model):
    """What the last sweep found of a live job, with its warning and its snooze."""

    job = models.OneToOneField(Job, models.CASCADE, primary_key=True, related_name="watch")
    measured_at = models.DateTimeField(null=True)
    condition = models.CharField(max_length=10, choices=CONDITIONS, default=Condition.STARTING.value)
    reason = models.TextField(blank=True)
    exemption = models.CharField(max_length=40, choices=Exemption, blank=True)
    mean = models.FloatField(null=True)
    usd_per_hour = models.DecimalField(max_digits=16, decimal_places=6, null=True)
    wasted_usd_per_hour = models.DecimalField(max_digits=16, decimal_places=6, null=True)
    wasted_gpus = models.DecimalField(max_digits=12, decimal_places=4, default=0)
    evidence = models.JSONField(default=dict)

    warned_at = models.DateTimeField(null=True)
    stop_at = models.DateTimeField(null=True)
    warning = models.ForeignKey(Notification, models.SET_NULL, null=True, related_name="+")
    warning_seen_at = models.DateTimeField(null=True)  # A cluster's disk is safe until then.
    hang_told_at = models.DateTimeField(null=True)
    underuse_told_at = models.DateTimeField(null=True)
    snoozed_until = models.DateTimeField(null=True)
    snooze_reason = models.CharField(max_length=300, blank=True)

    read_until = models.DateTimeField(null=True)  # how far Prometheus has been copied
    sampler_note = models.CharField(max_length=200, blank=True)  # why its last report held no reading

    objects = WatchQuerySet.as_manager()

    def __str__(self) -> str:
        return f"watch on job {self.job_id}"

    @property
    def is_snoozed(self) -> bool:
        return self.snoozed_until is not None and self.snoozed_until > timezone.now()

    @property
    def seconds_left(self) -> int | None:
        return None if self.stop_at is None else max(0, int((self.stop_at - timezone.now()).total_seconds()))


class IdleStop(models.Model):
    job = models.OneToOneField(Job, models.CASCADE, related_name="idle_stop")
    at = models.DateTimeField(default=timezone.now)
    by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")  # None: the reaper
    warned_at = models.DateTimeField(null=True)
    usd_per_hour = models.DecimalField(max_digits=16, decimal_places=6, null=True)  # the spend that it ended
    evidence = models.JSONField()

    def __str__(self) -> str:
        return f"stop of job {self.job_id}"


class Alarm(models.Model):
    """Something that holds the reaper back, for as long as it does."""

    key = models.CharField(max_length=150, primary_key=True)
    message = models.TextField()
    since = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.message


class DailyUse(models.Model):
    """How a task used its GPUs on one day of the organisation's time zone. Unmeasured time is left out."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="+", db_index=False)
    task = _task_field()
    day = models.DateField(db_index=True)
    measured_gpu_seconds = models.FloatField()
    used_gpu_seconds = models.FloatField()  # the measured ones, weighted by utilisation
    idle_gpu_seconds = models.FloatField()  # under the threshold, or hung
    unpriced_idle_gpu_seconds = models.FloatField()
    idle_usd = models.DecimalField(max_digits=20, decimal_places=6)
    # See `reaper.readings.memory`.
    peak_memory_mib = models.FloatField(null=True)
    memory_size_mib = models.FloatField(null=True)
    memory_seconds = models.FloatField(default=0, db_default=0)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["job", "day", "task"], nulls_distinct=False, name="one_use_a_day")
        ]

    def __str__(self) -> str:
        return f"use of job {self.job_id} on {self.day}"


class UsageCurve(models.Model):
    """A job's lowest, mean and highest GPU over one day, packed by `reaper.readings.curves`."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="+", db_index=False)
    day = models.DateField()
    step = models.PositiveSmallIntegerField()  # the seconds that one point averages
    start = models.BigIntegerField()  # of the first point, in Unix seconds
    points = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["job", "step", "day"], name="one_curve_a_day")]

    def __str__(self) -> str:
        return f"curve of job {self.job_id} on {self.day}"
