from typing import Any

from django import forms

from gpuplatform.web.forms import OptimisticLockMixin
from reaper.models import ReaperSettings
from reaper.rules.rule import LIMITS, RULE_FIELDS, Mode, Rule


class SnoozeForm(forms.Form):
    hours = forms.FloatField(initial=4, min_value=0.25, widget=forms.NumberInput({"step": "any"}))
    reason = forms.CharField(
        max_length=300,
        help_text="Your team sees it, and the audit log keeps it.",
        widget=forms.TextInput({"autofocus": True, "placeholder": "Waiting for the data export"}),
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        most = ReaperSettings.current().max_snooze_hours
        self.fields["hours"].help_text = f"At most {most}."
        self.fields["hours"].initial = min(4, most)


def _number(name: str, label: str, help_text: str) -> forms.FloatField:
    least, most = LIMITS[name]
    return forms.FloatField(label=label, help_text=help_text, min_value=least, max_value=most)


class RuleForm(OptimisticLockMixin, forms.Form):
    """With `inherited`, a team's override: what is left empty follows that rule."""

    mode = forms.ChoiceField(
        choices=[(Mode.STOP, "Warn, then stop"), (Mode.WARN, "Only warn"), (Mode.OFF, "Off")],
        help_text="Use is measured and shown in every mode.",
    )
    threshold = _number("threshold", "Threshold (%)", "Every GPU must stay below, in every minute.")
    window_minutes = _number("window_minutes", "Window (minutes)", "For this long.")
    startup_minutes = _number("startup_minutes", "Start-up (minutes)", "Left out, on each attempt.")
    grace_minutes = _number("grace_minutes", "Grace (minutes)", "From warning to stop.")

    def __init__(self, *args: Any, inherited: Rule | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if inherited is None:
            return
        for name in RULE_FIELDS:
            field = self.fields[name]
            field.required = False
            if isinstance(field, forms.ChoiceField):
                field.choices = [("", f"As the organisation ({inherited.mode})"), *field.widget.choices]
            else:
                field.widget.attrs["placeholder"] = f"{getattr(inherited, name):g}"
