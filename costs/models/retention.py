"""What retention notes before it removes a job, and what it keeps afterwards."""

from django.db import models

from costs.models.imports import Import
from costs.models.ledger import TOTAL_FIELDS, Total, exact_field
from gpuplatform.accounts.models import CostOwner, User
from jobs.models import Job


class ExpiredUsage(models.Model):
    """A user's recent entry whose job retention has removed. A budget's period can outlast retention."""

    user = models.ForeignKey(User, models.CASCADE, null=True, related_name="+", db_index=False)
    username = models.CharField(max_length=150)
    imported_in = models.ForeignKey(Import, models.PROTECT, null=True, related_name="+")
    usage_day = models.DateField(db_index=True)
    priced = models.BooleanField()
    seconds = models.BigIntegerField()
    gpu_hours = exact_field()
    usd = exact_field()

    def __str__(self) -> str:
        return f"${self.usd} by {self.username} on {self.usage_day}"


class ExpiredImportTotal(Total):
    """The part of a daily total that an import's removed jobs make, so that undoing it can take them back."""

    imported_in = models.ForeignKey(Import, models.PROTECT, related_name="expired_totals", db_index=False)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["imported_in", *TOTAL_FIELDS], nulls_distinct=False, name="one_total_per_import"
            )
        ]

    def __str__(self) -> str:
        return f"${self.usd} of import {self.imported_in_id} on {self.day}"


class ExpiredClusterUsage(models.Model):
    """What removed jobs used of a cluster that bills under another name, which no daily total tells."""

    cluster = models.CharField(max_length=100)
    provider = models.CharField(max_length=100)
    accelerator = models.CharField(max_length=60)
    cost_owner = models.ForeignKey(CostOwner, models.PROTECT, null=True, related_name="+", db_index=False)
    imported_in = models.ForeignKey(Import, models.PROTECT, null=True, related_name="+")
    usage_day = models.DateField(db_index=True)
    gpu_hours = exact_field()
    usd = exact_field()

    def __str__(self) -> str:
        return f"${self.usd} on {self.cluster} on {self.usage_day}"


class RetentionNotice(models.Model):
    """That finance was told that an unsettled job is about to be removed."""

    job = models.OneToOneField(Job, models.CASCADE, primary_key=True, related_name="retention_notice")
    at = models.DateTimeField(db_index=True)

    def __str__(self) -> str:
        return f"retention notice for job {self.job_id}"
