"""Form fields for the questions that go beyond one word: groups, labels and a week."""

from collections.abc import Mapping
from datetime import date, timedelta
from typing import Any

from django import forms
from django.http import QueryDict

from costs.periods import week_of
from costs.reports.dimensions import GROUPS, LABEL_PREFIX
from gpuplatform.formats.spelling import shown
from jobs.spec.labels import MAX_VALUE_LENGTH, is_label_key
from jobs.spec.model import COST_OWNER_LABEL

MAX_GROUPS = 2
MAX_LABEL_FILTERS = 10


def _check_label_key(key: str) -> None:
    if key == COST_OWNER_LABEL:
        raise forms.ValidationError("That label names the cost owner. Use `cost_owner`.")
    if not is_label_key(key):
        raise forms.ValidationError(f"{shown(key)} is no label's key. Give one such as `project`.")


class GroupsField(forms.CharField):
    """Its value is a list of the names that `dimension_named` takes."""

    def __init__(self, help_text: str = "") -> None:
        super().__init__(required=False, max_length=300, help_text=help_text)

    def clean(self, value: Any) -> list[str]:
        text = super().clean(value)
        names = [name.strip() for name in text.split(",")] if text else []
        for name in names:
            if name.startswith(LABEL_PREFIX):
                _check_label_key(name.removeprefix(LABEL_PREFIX))
            elif name not in GROUPS:
                message = f"“{name[:40]}” is not one of: {', '.join(GROUPS)}, {LABEL_PREFIX}KEY."
                raise forms.ValidationError(message, "invalid_choice")
        if len(names) > MAX_GROUPS or len(set(names)) < len(names):
            raise forms.ValidationError("Give one group, or two different ones, such as `team,week`.")
        return names


class LabelsWidget(forms.Widget):
    def value_from_datadict(self, data: Mapping[str, Any], files: Any, name: str) -> list[str]:
        """Each as KEY=VALUE, from `label:KEY=VALUE` or from `label=KEY=VALUE`."""
        given = [
            f"{key.removeprefix(LABEL_PREFIX)}={data[key]}"
            for key in data
            if key.startswith(LABEL_PREFIX) and data[key]
        ]
        given += data.getlist(name) if isinstance(data, QueryDict) else data.get(name) or []
        return [text for text in given if text.strip()]


class LabelsField(forms.Field):
    widget = LabelsWidget

    def clean(self, value: list[str]) -> tuple[tuple[str, str], ...]:
        if len(value) > MAX_LABEL_FILTERS:
            raise forms.ValidationError(f"Filter by at most {MAX_LABEL_FILTERS} labels.")
        labels = {}
        for text in value:
            key, _, wanted = (part.strip() for part in text.partition("="))
            if not wanted:
                raise forms.ValidationError(f"{shown(text)} has no value. Write it as `project=atlas`.")
            _check_label_key(key)
            labels[key] = forms.CharField(max_length=MAX_VALUE_LENGTH).clean(wanted)
        return tuple(labels.items())


class WeekField(forms.CharField):
    """Its value is the week's Monday and Sunday."""

    def clean(self, value: Any) -> tuple[date, date] | None:
        text = super().clean(value)
        if not text:
            return None
        try:
            monday = week_of(date.fromisoformat(text))
            return monday, monday + timedelta(days=6)
        except (ValueError, OverflowError):
            raise forms.ValidationError("Write `week` as one of its days, or as 2026-W05.") from None
