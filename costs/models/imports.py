"""Files of past jobs: while they wait on the page, and once they are booked."""

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.urls import reverse
from django.utils import timezone

from costs.models.ledger import exact_field
from gpuplatform.accounts.models import User


class Import(models.Model):
    """A file that was booked. It is never deleted, and its jobs have its id in `import_id`."""

    class State(models.TextChoices):
        IMPORTED = "imported"
        UNDOING = "undoing"
        UNDONE = "undone"

    file = models.CharField(max_length=300)
    by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")  # None: a command
    at = models.DateTimeField(default=timezone.now)
    jobs = models.PositiveIntegerField()
    gpu_hours = exact_field()
    total_usd = models.DecimalField(max_digits=24, decimal_places=6, null=True)  # None: all of it unpriced
    # Not foreign keys, so that an unused team can still be deleted.
    new_team_ids = ArrayField(models.BigIntegerField(), default=list)
    new_cost_owner_ids = ArrayField(models.BigIntegerField(), default=list)

    state = models.CharField(max_length=10, choices=State, default=State.IMPORTED)
    undone_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    undone_at = models.DateTimeField(null=True)  # Its dollars went then, and its teams go just after.
    tries = models.PositiveSmallIntegerField(default=0)  # of a worker, at undoing it

    def __str__(self) -> str:
        return f"import {self.pk} ({self.file})"

    @property
    def is_undone(self) -> bool:
        return self.undone_at is not None


class ImportUpload(models.Model):
    """A file on its way through the page. In the database, so that any worker can read and book it."""

    class State(models.TextChoices):
        READING = "reading"
        READY = "ready"
        REFUSED = "refused"
        IMPORTING = "importing"
        IMPORTED = "imported"

    file = models.CharField(max_length=300)
    content = models.BinaryField()  # emptied once it is imported
    options = models.JSONField(default=dict)
    by = models.ForeignKey(User, models.CASCADE, related_name="+")  # who last asked for something
    asked_at = models.DateTimeField(default=timezone.now)

    state = models.CharField(max_length=10, choices=State, default=State.READING)
    tries = models.PositiveSmallIntegerField(default=0)  # of a worker, in this state
    read_at = models.DateTimeField(null=True)
    summary = models.JSONField(null=True)  # a `costs.imports.summary.Summary`
    problems = models.JSONField(default=list)
    booked_as = models.OneToOneField(Import, models.PROTECT, null=True, related_name="upload")

    def __str__(self) -> str:
        return self.file

    def get_absolute_url(self) -> str:
        return reverse("history:upload", args=[self.pk])

    @property
    def is_in_progress(self) -> bool:
        return self.state in (self.State.READING, self.State.IMPORTING)
