"""The clouds' bills, as sums, and their files while they wait on the page."""

from decimal import Decimal
from typing import Any

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.urls import reverse
from django.utils import timezone

from gpuplatform.accounts.models import User


def _amount(**options: Any) -> "models.DecimalField[Decimal, Decimal]":
    """Finer than the ledger, so that a sum of many lines is rounded only once."""
    return models.DecimalField(max_digits=30, decimal_places=12, **options)


class Invoice(models.Model):
    """What one file holds for one provider, account, month and currency."""

    provider = models.CharField(max_length=100)  # as jobs name it: aws
    account = models.TextField(blank=True)
    month = models.DateField(db_index=True)
    currency = models.CharField(max_length=3)
    rate = _amount()  # dollars for one unit of the currency

    file = models.CharField(max_length=300)
    by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")  # None: a command
    at = models.DateTimeField(default=timezone.now)
    rows = models.BigIntegerField()
    billed_usd = _amount()
    # Hashes of some of its rows, which tell another version of this file from another part of its export.
    fingerprints = ArrayField(models.BigIntegerField())

    def __str__(self) -> str:
        return f"{self.provider} in {self.month:%Y-%m} ({self.file})"


class InvoiceLine(models.Model):
    """The `EffectiveCost` of the rows with the same two tags."""

    invoice = models.ForeignKey(Invoice, models.CASCADE, related_name="lines")
    # As on the bill, so that it matches a cost owner that is added later.
    owner_tag = models.TextField(blank=True)
    machine = models.TextField(blank=True)  # SkyPilot's name for its cluster on the cloud

    compute_usd = _amount()
    disks_and_network_usd = _amount()  # with all other usage
    credits_usd = _amount()  # with all else that is not usage
    hours = _amount(null=True)  # of all nodes; None where the bill does not count in them
    # Of the charge periods of its compute, if it has any.
    first_start = models.DateTimeField(null=True)
    last_start = models.DateTimeField(null=True)
    last_end = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"{self.machine} of {self.owner_tag}"


class InvoiceUpload(models.Model):
    """Files on their way through the page."""

    class State(models.TextChoices):
        LOADING = "loading"
        REFUSED = "refused"
        LOADED = "loaded"

    files = ArrayField(models.CharField(max_length=300))
    rates = models.CharField(max_length=500, blank=True)  # as typed
    add = models.BooleanField(default=False)
    by = models.ForeignKey(User, models.CASCADE, related_name="+")
    asked_at = models.DateTimeField(default=timezone.now)

    state = models.CharField(max_length=10, choices=State, default=State.LOADING)
    tries = models.PositiveSmallIntegerField(default=0)  # of a worker
    problem = models.JSONField(null=True)
    loaded = models.JSONField(default=list)  # of `costs.invoices.loading.Loaded`

    def __str__(self) -> str:
        more = len(self.files) - 1
        return f"{self.files[0]} and {more} more" if more else self.files[0]

    def get_absolute_url(self) -> str:
        return reverse("costs:invoice-upload", args=[self.pk])


class InvoiceChunk(models.Model):
    """A piece of an uploaded file. In the database, so that any worker can read it."""

    upload = models.ForeignKey(InvoiceUpload, models.CASCADE, related_name="chunks")
    position = models.PositiveSmallIntegerField()  # of its file, in `upload.files`
    content = models.BinaryField()

    def __str__(self) -> str:
        return f"part of file {self.position} of upload {self.upload_id}"
