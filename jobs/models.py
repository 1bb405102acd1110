from collections.abc import Iterable
from datetime import timedelta
from typing import Any, cast

from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.db import models
from django.db.models import Q
from django.db.models.expressions import RawSQL
from django.db.models.functions import Coalesce
from django.urls import reverse
from django.utils import timezone

from gpuplatform.accounts import access
from gpuplatform.accounts.models import CostOwner, Team, User
from gpuplatform.encryption import EncryptedBinaryField, EncryptedTextField
from jobs.backends.base import Ref
from jobs.spec.masking import masker_for_text
from jobs.spec.model import Priority
from jobs.states import LIVE, State, StopReason, Stuck


class Kind(models.TextChoices):
    MANAGED = "managed", "Job"  # ends with its `run`, and is recovered after a preemption
    CLUSTER = "cluster", "Cluster"  # holds its machines until it is stopped


class Origin(models.TextChoices):
    SUBMITTED = "submitted"  # through the page or the API
    DISCOVERED = "discovered"  # started with `sky`
    IMPORTED = "imported"
    UNDONE = "undone"  # Its import was undone, and it stays only because a closed month counted it.
    SAMPLE = "sample"


class JobQuerySet(models.QuerySet["Job"]):
    def visible_to(self, user: User) -> "JobQuerySet":
        if access.sees_all_costs(user):
            return self
        team_ids = list(user.memberships.values_list("team_id", flat=True))
        return self.filter(Q(team__in=team_ids) | Q(payer_ids__overlap=team_ids) | Q(user=user))

    def of_team(self, name: str) -> "JobQuerySet":
        """Those that the team pays for, wholly or for a task."""
        # Ids are read first: beside a subquery, PostgreSQL could not use the index by team.
        team_ids = list(Team.objects.filter(name=name).values_list("pk", flat=True))
        elsewhere = Task.objects.filter(team__in=team_ids).exclude(job__team__in=team_ids)
        return self.filter(Q(team__in=team_ids) | Q(pk__in=list(elsewhere.values_list("job", flat=True))))

    def add_payer(self, team_id: int) -> None:
        """Call it before any of these jobs' cost goes to that team."""
        new_to_team = self.exclude(team=team_id).exclude(payer_ids__contains=[team_id])
        new_to_team.update(payer_ids=RawSQL("coalesce(payer_ids, ARRAY[team_id]) || %s::bigint", [team_id]))

    def live(self) -> "JobQuerySet":
        return self.filter(state__in=LIVE)

    def reopenable(self) -> "JobQuerySet":
        """Abandoned, and reopened if their backend knows them after all."""
        return self.filter(sought_until__gt=timezone.now())


class Job(models.Model):
    """Its state and its attempts are written by `jobs.lifecycle` alone."""

    name = models.CharField(max_length=200)
    kind = models.CharField(max_length=10, choices=Kind, default=Kind.MANAGED)
    origin = models.CharField(max_length=10, choices=Origin, default=Origin.SUBMITTED)
    # What makes a repeat harmless: an idempotency key, SkyPilot's identity, or an imported file's job_id.
    origin_key = models.CharField(max_length=300, blank=True)
    import_id = models.BigIntegerField(null=True)  # of a `costs.Import`, which this app may not refer to

    user = models.ForeignKey(User, models.PROTECT, null=True, related_name="jobs", db_index=False)
    username = models.CharField(max_length=150, blank=True)  # also of someone who has no account
    # With neither, the job is unattributed. The team is the cost owner's at the time of submission.
    # With several tasks, each has its own, and these are the first task's.
    team = models.ForeignKey(Team, models.PROTECT, null=True, related_name="jobs", db_index=False)
    cost_owner = models.ForeignKey(CostOwner, models.PROTECT, null=True, related_name="jobs")
    # None while one team has paid for all of it. Else each team that pays or has paid, its home team first.
    payer_ids = ArrayField(models.BigIntegerField(null=True), null=True)

    sweep = models.ForeignKey("sweeps.Sweep", models.PROTECT, null=True, related_name="jobs", db_index=False)
    point = models.PositiveSmallIntegerField(null=True)  # which combination of its sweep's matrix, from 1
    was_run_again = models.BooleanField(default=False, db_default=False)  # A later job has its point.

    spec_text = EncryptedTextField(blank=True)
    labels = models.JSONField(default=dict, db_default={})  # its own; with several tasks, the first task's
    decisions = models.JSONField(default=list)
    warnings = models.JSONField(default=list)
    priority = models.CharField(max_length=30, default=Priority.AUTOMATED.value)
    is_dev = models.BooleanField(default=False)
    # Its owner started it before any rule of ours applied, so the reaper and the dev lifetime only warn.
    predates_platform = models.BooleanField(default=False, db_default=False)
    # Of a service, or a pool's worker. SkyPilot replaces one that is stopped.
    is_replica = models.BooleanField(default=False, db_default=False)
    # As last planned. The attempts say where it really ran, and at what rate.
    site = models.CharField(max_length=100, blank=True)
    accelerator = models.CharField(max_length=60, blank=True)
    gpus = models.DecimalField(max_digits=12, decimal_places=4, default=0)
    quoted_usd_per_hour = models.DecimalField(max_digits=16, decimal_places=6, null=True)
    # The limits that it runs under: its own, or else the default. None is no limit.
    max_duration = models.DurationField(null=True)  # of holding machines
    max_cost = models.DecimalField(max_digits=12, decimal_places=2, null=True)

    state = models.CharField(max_length=12, choices=State, default=State.QUEUED)
    detail = models.TextField(blank=True)  # a sentence on why it waits or why it ended
    # The policy that keeps a queued job waiting, if one does.
    held_by = models.CharField(max_length=100, blank=True, default="", db_default="")
    exit_code = models.IntegerField(null=True)
    commands_failed = models.BooleanField(default=False, db_default=False)  # A cluster outlives its commands.
    created_at = models.DateTimeField(default=timezone.now)
    started_at = models.DateTimeField(null=True)  # when it first held machines
    ended_at = models.DateTimeField(null=True)
    observed_at = models.DateTimeField(null=True)
    expires_at = models.DateTimeField(null=True)  # a dev environment's lifetime
    stuck = models.CharField(max_length=12, choices=Stuck, blank=True, default="", db_default="")
    sought_until = models.DateTimeField(null=True)  # until when an abandoned job may still be reopened

    # A stop request is kept apart from the state, so that it survives a launch under way.
    stop_requested_at = models.DateTimeField(null=True)
    stop_requested_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+", db_index=False)
    stop_reason = models.CharField(max_length=10, choices=StopReason, blank=True)
    stop_detail = models.TextField(blank=True)
    stop_sent_at = models.DateTimeField(null=True)

    backend = models.CharField(max_length=20, blank=True)
    remote_name = models.CharField(max_length=200, blank=True)
    remote_id = models.CharField(max_length=200, blank=True)
    request_id = models.CharField(max_length=100, blank=True)
    name_on_cloud = models.CharField(max_length=200, blank=True)  # names its Pods and its Kueue Workload
    # Until then a queued job waits to be tried again, and a launching one belongs to the worker that took it.
    leased_until = models.DateTimeField(null=True)

    objects = JobQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["origin", "origin_key"], condition=~Q(origin_key=""), name="one_job_per_origin_key"
            )
        ]
        indexes = [
            models.Index(fields=["-created_at", "-id"], name="job_by_age"),
            models.Index(fields=["team", "-created_at"], name="job_by_team"),
            models.Index(fields=["user", "-created_at"], name="job_by_user"),
            GinIndex(fields=["payer_ids"], condition=Q(payer_ids__isnull=False), name="job_by_payer"),
            models.Index(fields=["state"], condition=Q(state__in=LIVE), name="live_job_by_state"),
            models.Index(
                Coalesce("team_id", 0, output_field=models.BigIntegerField()),
                "priority",
                "backend",
                "kind",
                "site",
                "accelerator",
                "id",
                condition=Q(state=State.QUEUED),
                name="queued_job_by_line",
            ),
            models.Index(fields=["ended_at"], name="job_by_end"),
            models.Index(fields=["sweep", "id"], condition=Q(sweep__isnull=False), name="job_by_sweep"),
            models.Index(fields=["import_id"], condition=Q(import_id__isnull=False), name="job_by_import"),
            models.Index(fields=["sought_until"], condition=Q(sought_until__isnull=False), name="sought_job"),
            models.Index(fields=["remote_name"], condition=~Q(remote_name=""), name="job_by_remote_name"),
        ]

    def __str__(self) -> str:
        return f"job {self.pk} ({self.name})"

    def save(self, *args: Any, **kwargs: Any) -> None:
        """Sentences are masked here, so that no writer can forget to."""
        self.detail, self.stop_detail = self.mask(self.detail), self.mask(self.stop_detail)
        super().save(*args, **kwargs)

    def get_absolute_url(self) -> str:
        return reverse("jobs:detail", args=[self.pk])

    def mask(self, text: str) -> str:
        """The text without this job's secrets."""
        if not text:
            return ""
        # Read each time, as a job that is launched again may get new values while its log is copied.
        stored = self.secret_uses.filter(value__gt="").values_list("value", flat=True) if self.pk else ()
        return masker_for_text(self.spec_text, cast("Iterable[str]", stored))(text)

    @property
    def uploads(self) -> "models.QuerySet[Upload]":
        return Upload.objects.filter(Q(sweep=self.sweep_id) if self.sweep_id else Q(job=self))

    @property
    def is_live(self) -> bool:
        return self.state in LIVE

    @property
    def home_team_id(self) -> int | None:
        """The team that it was started for, whoever pays now."""
        return self.payer_ids[0] if self.payer_ids else self.team_id

    @property
    def ref(self) -> Ref:
        is_cluster = self.kind == Kind.CLUSTER
        return Ref(self.remote_name, is_cluster, self.request_id, self.remote_id, self.username)

    @property
    def cost_owners(self) -> list[CostOwner | None]:
        """Each who is known to pay for a task, once. None stands for the unattributed."""
        of_tasks = [task.cost_owner for task in self.tasks.all() if task.owner_is_known]
        return list(dict.fromkeys(of_tasks)) or [self.cost_owner]

    @property
    def duration(self) -> timedelta | None:
        return None if self.started_at is None else (self.ended_at or timezone.now()) - self.started_at


class Task(models.Model):
    """A pipeline's stage or a job group's member. A job with one task has no row: it is that task itself."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="tasks", db_index=False)
    position = models.PositiveSmallIntegerField()  # from 0, in the order of the job's YAML
    name = models.CharField(max_length=200)
    state = models.CharField(max_length=12, choices=State, default=State.QUEUED)
    is_auxiliary = models.BooleanField(default=False)  # It only serves its group, and ends with the others.

    # Who pays. That is known once it has asked for machines.
    team = models.ForeignKey(Team, models.PROTECT, null=True, related_name="+")
    cost_owner = models.ForeignKey(CostOwner, models.PROTECT, null=True, related_name="+")
    owner_is_known = models.BooleanField(default=False)
    labels = models.JSONField(default=dict, db_default={})

    remote_name = models.CharField(max_length=200, blank=True)  # of its SkyPilot cluster
    name_on_cloud = models.CharField(max_length=200, blank=True)  # names its Pods and its Kueue Workload

    class Meta:
        ordering = ["job_id", "position"]
        constraints = [models.UniqueConstraint(fields=["job", "position"], name="tasks_are_in_order")]

    def __str__(self) -> str:
        return self.name


class Attempt(models.Model):
    """One period of a task on one placement, with its rate frozen when it was first seen.

    One task's attempts never overlap. Those of different tasks may.
    """

    job = models.ForeignKey(Job, models.CASCADE, related_name="attempts", db_index=False)
    task = models.ForeignKey(Task, models.CASCADE, null=True, related_name="attempts", db_index=False)
    number = models.PositiveIntegerField()  # among all of the job's
    key = models.CharField(max_length=200, blank=True)  # the backend's identity for it
    # Those of its task or job when it began. Reports read them here, with one join and never changing.
    labels = models.JSONField(default=dict, db_default={})

    provider = models.CharField(max_length=100)
    cluster = models.CharField(max_length=100, blank=True)
    region = models.CharField(max_length=100, blank=True)
    zone = models.CharField(max_length=100, blank=True)
    instance_type = models.CharField(max_length=100, blank=True)
    nodes = models.PositiveIntegerField(default=1)
    accelerator = models.CharField(max_length=60, blank=True)
    spot = models.BooleanField(default=False)
    # GPUs and rates count all nodes. No rate means unpriced.
    gpus = models.DecimalField(max_digits=12, decimal_places=4)
    usd_per_hour = models.DecimalField(max_digits=16, decimal_places=6, null=True)
    on_demand_usd_per_hour = models.DecimalField(max_digits=16, decimal_places=6, null=True)
    # Only where an agreed price took the place of a known list price.
    list_usd_per_hour = models.DecimalField(max_digits=16, decimal_places=6, null=True)

    started_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True)
    estimated = models.BooleanField(default=False)  # a boundary was inferred, not reported
    rate_estimated = models.BooleanField(
        default=False
    )  # the region's median, as the zone's price was unknown
    # Set by every change here. The ledger clears it once it has posted the attempt to its end.
    needs_posting = models.BooleanField(default=True)

    class Meta:
        ordering = ["job_id", "number"]
        constraints = [
            models.UniqueConstraint(fields=["job", "number"], name="attempts_are_numbered"),
            models.CheckConstraint(
                condition=Q(ended_at__gte=models.F("started_at")), name="attempt_ends_later"
            ),
        ]
        indexes = [
            models.Index(fields=["job"], condition=Q(needs_posting=True), name="attempt_to_post"),
            models.Index(fields=["task"], condition=Q(task__isnull=False), name="attempt_by_task"),
        ]

    def __str__(self) -> str:
        return f"attempt {self.number} of job {self.job_id}"

    @property
    def is_estimated(self) -> bool:
        return self.estimated or self.rate_estimated

    @property
    def duration(self) -> timedelta:
        return (self.ended_at or timezone.now()) - self.started_at

    @property
    def task_or_job(self) -> Task | Job:
        """What has its team, its cost owner and the name of its Pods."""
        return self.task or self.job


class JobEvent(models.Model):
    """A line of the job's timeline."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="events")
    at = models.DateTimeField(default=timezone.now)
    state = models.CharField(max_length=12, choices=State, blank=True)  # the state entered, if any
    message = models.TextField()

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.message

    def save(self, *args: Any, **kwargs: Any) -> None:
        self.message = self.job.mask(self.message)
        super().save(*args, **kwargs)


class Upload(models.Model):
    """One of the submitter's files. In the database, so that any worker can launch the job."""

    # Of one or the other: a sweep's jobs share one copy.
    job = models.ForeignKey(Job, models.CASCADE, null=True, related_name="+")
    sweep = models.ForeignKey("sweeps.Sweep", models.CASCADE, null=True, related_name="uploads")
    path = models.CharField(max_length=1024)  # relative, as `jobs.spec.uploads` normalises it
    content = EncryptedBinaryField()

    class Meta:
        constraints = [
            models.CheckConstraint(condition=Q(job=None) ^ Q(sweep=None), name="upload_has_one_owner")
        ]

    def __str__(self) -> str:
        return self.path


class Log(models.Model):
    """How far a job's output has been copied from its backend."""

    job = models.OneToOneField(Job, models.CASCADE, primary_key=True, related_name="log")
    cursor = models.TextField(blank=True)  # where to resume, in the backend's own format
    length = models.BigIntegerField(default=0)  # characters read, with those left out
    complete = models.BooleanField(default=False)
    read_at = models.DateTimeField(null=True)
    sent_at = models.DateTimeField(null=True)  # when the job's machine last sent new lines
    watched_at = models.DateTimeField(null=True)
    tracked_runs = models.JSONField(default=list, db_default=[])  # See `jobs.logs.tracking`.
    leased_until = models.DateTimeField(null=True)

    class Meta:
        indexes = [models.Index(fields=["read_at"], condition=Q(complete=False), name="log_to_read")]

    def __str__(self) -> str:
        return f"log of job {self.job_id}"


class LogChunk(models.Model):
    """Whole lines of output, with secrets already masked."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="log_chunks", db_index=False)
    start = models.BigIntegerField()  # where in the whole output; a gap before it was left out
    text = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["job", "start"], name="log_chunks_do_not_repeat")]

    def __str__(self) -> str:
        return f"log of job {self.job_id} from {self.start}"


class TokenClaim(models.Model):
    """The first job that a token made for `sky launch` reported for. It binds the token to that launch."""

    nonce = models.CharField(max_length=32, primary_key=True)
    job = models.ForeignKey(Job, models.CASCADE, related_name="+")

    def __str__(self) -> str:
        return f"token of job {self.job_id}"


class RemovedJob(models.Model):
    """All that retention leaves of a job that could come again. See `jobs.lifecycle.duplicates`."""

    digest = models.UUIDField(db_index=True)  # of its id in the imported file, or in SkyPilot
    imported = models.BooleanField()
    import_id = models.BigIntegerField(null=True)
    ended_at = models.DateTimeField(db_index=True)
    still_listed = models.BooleanField(default=False, db_default=False)  # by SkyPilot; then this row stays

    def __str__(self) -> str:
        return f"job that ended at {self.ended_at}"


class DiscoveryCursor(models.Model):
    """How far discovery has read the history of one SkyPilot server."""

    server = models.CharField(max_length=16, primary_key=True)  # a digest, as its address may hold a password
    connected_at = models.DateTimeField(default=timezone.now)  # when the platform first ran with it
    caught_up_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"discovery of {self.server}"


class FirstSeal(models.Model):
    """When the admin policy first sealed a managed job. Only older jobs may recover without a seal."""

    id = models.PositiveSmallIntegerField(primary_key=True, default=1)  # There is at most one row.
    issued_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"first seal at {self.issued_at}"
