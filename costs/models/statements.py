"""Closed months."""

from django.db import models

from costs.models.charges import USAGE
from costs.models.ledger import exact_field, immutable
from gpuplatform.accounts.models import User


class Statement(models.Model):
    """A closed month."""

    month = models.DateField(unique=True)
    timezone = models.CharField(max_length=64)
    closed_at = models.DateTimeField()
    closed_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    # False for a month closed before there were charges. Its exports keep the columns that they had.
    has_charge_columns = models.BooleanField(default=True, db_default=False)

    class Meta:
        triggers = immutable()

    def __str__(self) -> str:
        return f"statement of {self.month:%Y-%m}"


class NameAtClosing(models.Model):
    """What a team or cost owner was called when a month closed."""

    statement = models.ForeignKey(Statement, models.PROTECT, related_name="names", db_index=False)
    model = models.CharField(max_length=20)  # "team" or "costowner"
    object_id = models.BigIntegerField()  # Not a foreign key, so that an unused team can still be deleted.
    name = models.CharField(max_length=200)
    gl_code = models.CharField(max_length=100, blank=True, db_default="")  # a cost owner's

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["statement", "model", "object_id"], name="one_name_at_closing")
        ]

    def __str__(self) -> str:
        return self.name


class StatementLine(models.Model):
    """It holds names, not references, so that renaming a team changes no closed month."""

    statement = models.ForeignKey(Statement, models.PROTECT, related_name="lines")
    team = models.CharField(max_length=100)
    cost_owner = models.CharField(max_length=200)
    usage_month = models.DateField()  # earlier than the statement's for a correction
    gpu_hours = exact_field()
    unpriced_gpu_hours = exact_field()
    estimated_usd = models.DecimalField(max_digits=20, decimal_places=2)
    usd = models.DecimalField(max_digits=20, decimal_places=2)
    kind = models.CharField(max_length=20, db_default=USAGE)
    gl_code = models.CharField(max_length=100, blank=True, db_default="")

    class Meta:
        ordering = ["id"]
        triggers = immutable()

    def __str__(self) -> str:
        return f"${self.usd} for {self.cost_owner}"
