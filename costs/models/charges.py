"""Money that belongs to no job."""

import pgtrigger
from django.db import models

from costs.models.ledger import TeamCostQuerySet, exact_field
from gpuplatform.accounts.models import CostOwner, Team, User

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

    objects = TeamCostQuerySet.as_manager()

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
