"""The filters that pages, API and commands share."""

from collections.abc import Mapping
from datetime import date
from typing import Any

from django import forms
from django.db.models import Q, QuerySet

from costs.models import USAGE, ChargeKind, CostRecord, DailyTotal
from costs.reports import names
from costs.reports.dimensions import FILTERS, GROUPS, NO_LABEL
from costs.reports.fields import GroupsField, LabelsField, WeekField
from costs.reports.selection import ANY_LIVE_STATE, Bucket, Selection
from gpuplatform.accounts.models import User
from gpuplatform.core.problems import Problem, Refusal
from jobs.catalog.models import Cluster
from jobs.states import State

LARGEST_ID = 2**63 - 1
TRUE_OR_FALSE = [("true", "true"), ("false", "false")]


def _day(label: str, help_text: str) -> forms.DateField:
    return forms.DateField(
        label=label,
        help_text=help_text,
        required=False,
        input_formats=["%Y-%m-%d"],
        error_messages={"invalid": f"Write `{label.lower()}` as a date, such as 2026-01-31."},
    )


def _name(help_text: str) -> forms.CharField:
    return forms.CharField(required=False, max_length=200, help_text=help_text)


def _spellings(field: str, typed: str) -> list[QuerySet[Any, str]]:
    """Where a filter's value may be stored, in any case. The quickest to search comes first."""
    sources: list[tuple[QuerySet[Any], str]]
    if field == "user":  # Someone with no account is known only from their jobs.
        sources = [(User.objects.all(), "username"), (CostRecord.objects.all(), "username")]
    elif field == "cluster":
        sources = [(Cluster.objects.all(), "name")]
    elif model := FILTERS[field].model:
        sources = [(model.objects.all(), "name"), (names.at_closings(model), "name")]
    else:
        sources = [(DailyTotal.objects.all(), field)]
    return [
        rows.filter(Q((f"{column}__{match}", typed)))
        .order_by()
        .values_list(column, flat=True)
        .distinct()[:limit]
        for match, limit in (("exact", 1), ("iexact", 2))
        for rows, column in sources
    ]


def _as_stored(field: str, typed: str) -> str | None:
    """`Search` finds the team `search`. None if nothing is called so."""
    if typed == FILTERS[field].blank:
        return typed
    for spellings in _spellings(field, typed):
        if spellings:
            return spellings[0] if len(spellings) == 1 else typed
    return None


class Choice(forms.ChoiceField):
    """Optional, and when wrong it lists what would be right."""

    def __init__(self, choices: Any, help_text: str) -> None:
        known = ", ".join(value for value, _ in choices)
        super().__init__(
            choices=choices,
            required=False,
            help_text=help_text,
            error_messages={"invalid_choice": f"“%(value).40s” is not one of: {known}."},
        )


# `from` is a keyword, so no class body can declare it.
_BaseForm: Any = type(
    "_BaseForm",
    (forms.Form,),
    {
        "from": _day("From", "The first day, in the organisation's time zone. Default: the earliest."),
        "to": _day("To", "The last day, included. Default: the latest."),
        **{name: _name(dimension.filter_help) for name, dimension in FILTERS.items()},
    },
)


class SelectionForm(_BaseForm):  # type: ignore[misc]
    week = WeekField(required=False, help_text="Only this week, from Monday: any of its days, or `2026-W05`.")
    label = LabelsField(
        required=False,
        help_text=f"`KEY=VALUE` of a job's own labels, or `KEY={NO_LABEL}`. Repeat it for more.",
    )
    spot = Choice(TRUE_OR_FALSE, FILTERS["spot"].filter_help)
    bucket = Choice(Bucket.choices, "Only what finance has yet to settle.")
    unsettled = Choice(
        [("true", "true")], "With `bucket`: only what has not been settled since a month closed."
    )
    state = Choice([(ANY_LIVE_STATE, "Live"), *State.choices], "The job's state now.")
    job = forms.IntegerField(required=False, min_value=0, max_value=LARGEST_ID, help_text="A job's id.")
    q = _name("Part of a job's name, user or cost owner, or its id.")
    corrections = Choice(TRUE_OR_FALSE, "Only what was posted for a closed month, or none of that.")
    kind = Choice(
        [(USAGE, "Usage"), *ChargeKind.choices], "`usage` is what jobs cost. The others are charges."
    )
    usage_month = forms.RegexField(
        r"^[12][0-9]{3}-(0[1-9]|1[0-2])$",
        required=False,
        help_text="Only the use of this month, such as `2026-05`, whenever it was booked.",
        error_messages={"invalid": "Write the month as 2026-05."},
    )

    def clean(self) -> None:
        start, end = self.cleaned_data.get("from"), self.cleaned_data.get("to")
        if start and end and start > end:
            self.add_error("to", f"`to` ({end}) is before `from` ({start}). Swap them.")
        elif week := self.cleaned_data.get("week"):
            self._narrow_to(*week)
        for name in ("team", "cost_owner", "user", "provider", "cluster", "accelerator"):
            typed = self.cleaned_data.get(name)
            if not typed:
                continue
            if stored := _as_stored(name, typed):
                self.cleaned_data[name] = stored
            elif not FILTERS[name].per_attempt:  # A provider or GPU type may rightly have no spend yet.
                message = f"No {FILTERS[name].label.lower()} is called “{typed}”. Check the spelling."
                self.add_error(name, forms.ValidationError(message, "unknown_name"))

    def _narrow_to(self, monday: date, sunday: date) -> None:
        start = max(monday, self.cleaned_data.get("from") or monday)
        end = min(sunday, self.cleaned_data.get("to") or sunday)
        self.cleaned_data |= {"from": start, "to": end}
        if start > end:
            self.add_error("week", f"The week of {monday} lies outside `from` and `to`. Leave those out.")

    def check(self) -> dict[str, Any]:
        """Raises Refusal, with every problem."""
        if not self.is_valid():
            raise Refusal(
                Problem(error.code or "invalid", message, field)
                for field, errors in self.errors.as_data().items()
                for error in errors
                for message in error.messages
            )
        return dict(self.cleaned_data)

    def selection(self, viewer: User | None) -> Selection:
        given = self.check()
        filters = {name: given[name] for name in SelectionForm.base_fields.keys() - {"from", "to", "week"}}
        filters["labels"] = filters.pop("label")
        for name in ("spot", "corrections"):
            filters[name] = {"true": True, "false": False}.get(given[name])
        filters["unsettled"] = bool(given["unsettled"] and given["bucket"])
        return Selection(given["from"], given["to"], viewer, **filters)


class SummaryForm(SelectionForm):
    group_by = GroupsField(
        f"What the rows are: {', '.join(GROUPS)} or label:KEY, or two of those with a comma. Default: team."
    )


class ExportForm(SummaryForm):
    layout = Choice(
        [(name, name) for name in ("records", "daily", "statement", "focus", "summary")],
        "Default: `records`. `summary` has the rows of `group_by`.",
    )


class RecordsForm(SelectionForm):
    limit = forms.IntegerField(required=False, min_value=1, help_text="Default 100; at most 1000 are given.")
    cursor = forms.IntegerField(required=False, min_value=0, max_value=LARGEST_ID, help_text="From `next`.")


class ChargesForm(SelectionForm):
    month = SelectionForm.base_fields["usage_month"]


def read_selection(parameters: Mapping[str, Any], viewer: User | None) -> Selection:
    """From a query string. Raises Refusal."""
    return SelectionForm(parameters).selection(viewer)
