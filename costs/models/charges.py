"""Money that belongs to no job."""

from typing import Any

import pgtrigger
from django.db import models
from django.db.models import Case, F, Q, Value, When

from costs.accrual import ZERO
from costs.models.ledger import TeamCostQuerySet, exact_field
from gpuplatform.accounts.models import CostOwner, Team, User

USAGE = "usage"  # In reports, the kind of what jobs cost.
_REFUSE_CHANGES = """
IF OLD.kind <> 'unused_commitment'
    OR EXISTS (SELECT FROM costs_statement WHERE month = date_trunc('month', OLD.day::timestamp)) THEN
    RAISE EXCEPTION 'Cannot update or delete this charge. Post its difference.';
END IF;
RETURN coalesce(NEW, OLD);
"""


class ChargeKind(models.TextChoices):
    UNUSED_COMMITMENT = "unused_commitment", "Unused commitment"
    INVOICE_DIFFERENCE = "invoice_difference", "Invoice difference"
    ADJUSTMENT = "adjustment", "Adjustment"


class ChargeQuerySet(TeamCostQuerySet):
    def as_usage(self) -> models.QuerySet[Any]:
        """With the columns of a daily total, so that the same sums serve both."""
        nothing = Value(ZERO, exact_field())
        rows: models.QuerySet[Any] = self.annotate(
            reverses_day=Case(When(~Q(day=F("usage_day")), then="usage_day")),
            accelerator=Value(""),
            spot=Value(False),
            priced=Value(True),
            estimated=Value(False),
            seconds=Value(0),
            gpu_hours=nothing,
            saved_usd=nothing,
        )
        return rows


class Charge(models.Model):
    """A cost owner's money for a month, or a change to that. Only `costs.charges.posting` writes it.

    No daily total holds it, so budgets do not count it, and retention keeps it.
    """

    kind = models.CharField(max_length=20, choices=ChargeKind)
    provider = models.CharField(max_length=100, blank=True)
    cluster = models.CharField(max_length=100, blank=True)
    reference = models.CharField(max_length=200, blank=True)  # It tells apart sources that are else alike.

    usage_day = models.DateField()  # the first day of the month that it is for
    day = models.DateField()  # where every report counts it: later than `usage_day` for a correction
    team = models.ForeignKey(Team, models.PROTECT, null=True, related_name="+")
    cost_owner = models.ForeignKey(CostOwner, models.PROTECT, null=True, related_name="+")
    usd = exact_field()

    reason = models.TextField(blank=True)
    author = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")  # None: the platform
    posted_at = models.DateTimeField()

    objects = ChargeQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["day"], name="charge_by_day"),
            models.Index(fields=["kind", "usage_day"], name="charge_by_source"),
        ]
        triggers = [
            pgtrigger.Trigger(
                name="append_only",
                when=pgtrigger.Before,
                operation=pgtrigger.Update | pgtrigger.Delete,
                func=_REFUSE_CHANGES,
            )
        ]

    def __str__(self) -> str:
        return f"${self.usd} of {self.get_kind_display().lower()} for {self.usage_day:%Y-%m}"

    @property
    def is_correction(self) -> bool:
        return self.day != self.usage_day


class Commitment(models.Model):
    """One term for which a cluster is paid by the month, however much of it jobs use."""

    # A name, as in attempts, so that deleting the cluster takes back no past month.
    cluster = models.CharField(max_length=100)
    usd_per_month = exact_field()
    first_day = models.DateField()
    last_day = models.DateField(null=True, blank=True)
    # None shares it pro rata.
    unused_to = models.ForeignKey(CostOwner, models.PROTECT, null=True, blank=True, related_name="+")

    class Meta:
        ordering = ["cluster", "first_day"]

    def __str__(self) -> str:
        return f"commitment of {self.cluster} from {self.first_day}"


class ClusterSize(models.Model):
    """A committed cluster's GPUs and their rates, by type, from a day until its next row."""

    cluster = models.CharField(max_length=100)
    first_day = models.DateField()
    counts = models.JSONField()
    rates = models.JSONField()  # as text, which keeps them exact

    class Meta:
        ordering = ["cluster", "first_day"]
        constraints = [models.UniqueConstraint(fields=["cluster", "first_day"], name="one_size_a_day")]

    def __str__(self) -> str:
        return f"size of {self.cluster} from {self.first_day}"
