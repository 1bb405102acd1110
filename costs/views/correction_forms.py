"""What finance types to correct a cost."""

from datetime import datetime
from decimal import Decimal
from typing import Any

from django import forms
from django.utils import timezone

from costs.reports.links import EARLIEST
from gpuplatform.accounts.models import CostOwner
from gpuplatform.core.money import plain
from gpuplatform.web.forms import OptimisticLockMixin
from jobs.models import Attempt

HIGHEST_RATE = Decimal(100_000)


def _rate(label: str, **options: Any) -> forms.DecimalField:
    return forms.DecimalField(label=label, min_value=0, max_value=HIGHEST_RATE, decimal_places=6, **options)


class ReasonForm(OptimisticLockMixin, forms.Form):
    reason = forms.CharField(
        max_length=500, help_text="Kept with your name, and shown on each job that this changes."
    )

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.fields["reason"] = self.fields.pop("reason")  # last, under what it explains


class RateForm(ReasonForm):
    usd = _rate("Dollars per GPU-hour")


class NodeRateForm(ReasonForm):
    usd = _rate("Dollars per node-hour")


class OwnerForm(ReasonForm):
    cost_owner = forms.ModelChoiceField(
        CostOwner.objects.all(),
        to_field_name="name",
        empty_label="Choose one",
        help_text="The cost moves to its team, with all its days. The spec and log stay with the old one.",
    )


class MomentField(forms.DateTimeField):
    widget = forms.DateTimeInput({"type": "datetime-local", "step": "1"}, "%Y-%m-%dT%H:%M:%S")

    def __init__(self, label: str, stored: datetime) -> None:
        super().__init__(label=f"{label} ({timezone.get_current_timezone_name()})", initial=stored)

    def clean(self, value: Any) -> Any:
        # Left alone, it keeps its microseconds, and its side of a clock change.
        shown = self.widget.format_value(self.prepare_value(self.initial))
        if shown in (value, f"{value}:00"):
            return self.initial
        moment = super().clean(value)
        if moment.year < EARLIEST.year or moment > timezone.now():
            raise forms.ValidationError(f"Give a time between {EARLIEST.year} and now.")
        return moment


class AttemptForm(ReasonForm):
    usd_per_hour = _rate(
        "Dollars per hour", required=False, help_text="For all its nodes. Empty means unpriced."
    )

    def __init__(self, data: Any, attempt: Attempt) -> None:
        rate = attempt.usd_per_hour
        shown = {
            "usd_per_hour": None if rate is None else plain(rate),
            "started_at": attempt.started_at,
            "ended_at": attempt.ended_at,
        }
        super().__init__(data, initial=shown)
        if attempt.ended_at and not attempt.job.is_live:
            self.fields["started_at"] = MomentField("Start", attempt.started_at)
            self.fields["ended_at"] = MomentField("End", attempt.ended_at)
            self.order_fields(["usd_per_hour", "started_at", "ended_at"])

    def clean(self) -> None:
        start, end = self.cleaned_data.get("started_at"), self.cleaned_data.get("ended_at")
        if start and end and end.timestamp() < start.timestamp():
            self.add_error("ended_at", "The end is before the start.")
