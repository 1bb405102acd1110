"""What spend can be grouped and filtered by.

A `Dimension` here is a `group_by` of the API and the exports, and a tab of the spend pages. Give it a
`filter_help`, and `Selection` a field of its name, and it is a filter everywhere too.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

from django.db.models import F, Func, Q, TextField, Value
from django.db.models.expressions import Combinable
from django.db.models.functions import Coalesce
from django.db.models.lookups import Exact

from costs.models import TOTAL_FIELDS
from costs.reports import names
from gpuplatform.accounts.models import CostOwner, Team

# What reports call a missing value. A filter takes the same words.
UNATTRIBUTED = "unattributed"
NONE = "none"
NO_LABEL = "(none)"  # `none` is a likely value of a label.
LABEL_PREFIX = "label:"
# The key of spend whose jobs retention has removed, in a dimension that the daily totals lack.
EXPIRED = "(expired)"
# The key of charges in a dimension that only jobs have.
CHARGES = "(charges)"
CHARGE_FIELDS = ("kind", "day", "usage_day", "team", "cost_owner", "provider", "cluster")


@dataclass(frozen=True)
class Dimension:
    name: str
    label: str
    lookup: str  # from an `Entry`, such as "provider", "job__priority" or "attempt__region"
    filter_help: str = ""
    blank: str = NONE
    to_text: Callable[[Any], str] | None = None
    model: names.NamedModel | None = None  # whose id the lookup gives
    per_attempt: bool = False  # One job can have several values.

    @property
    def value(self) -> Combinable:
        return F(self.lookup)

    @property
    def is_in_totals(self) -> bool:
        return self.lookup.partition("__")[0] in [*TOTAL_FIELDS, "kind"]

    @property
    def of_charges(self) -> "Dimension | None":
        """The same, read from a `Charge`. None where only jobs have it."""
        lookup = self.lookup.removeprefix("attempt__")
        return replace(self, lookup=lookup) if lookup.partition("__")[0] in CHARGE_FIELDS else None

    def keys(self, values: Collection[Any], last_day: date | None) -> dict[Any, str]:
        """What a report calls each of these stored values."""
        if self.model:
            known = names.by_id(self.model, values, last_day)
            return {pk: known.get(pk, self.blank) for pk in values}
        if self.to_text:
            return {value: self.to_text(value) for value in values}
        return {value: self.blank if value in ("", None) else str(value) for value in values}

    def condition(self, wanted: str | bool, last_day: date | None) -> Q:
        if self.model:
            # By id: with a join on the name, PostgreSQL may read the days of every team to find those of one.
            its_id = names.id_of(self.model, str(wanted), last_day)
            matches, is_blank = Q((self.lookup, its_id)), Q((self.lookup, None))
        else:
            matches, is_blank = Q((self.lookup, wanted)), Q((self.lookup, "")) | Q((self.lookup, None))
        return matches | is_blank if wanted == self.blank else matches


class Label(Dimension):
    """One key of the jobs' own labels."""

    @property
    def value(self) -> Combinable:
        # Not a JSON lookup, which would take the key `2026` for an index and split `a__b`.
        key = Value(self.name.removeprefix(LABEL_PREFIX))
        return Func(F(self.lookup), key, function="jsonb_object_field_text", output_field=TextField())

    def condition(self, wanted: str | bool, last_day: date | None) -> Q:
        return Q(Exact(Coalesce(self.value, Value(self.blank), output_field=TextField()), wanted))


def _spot_text(spot: bool) -> str:
    return "spot" if spot else "on-demand"


_DECLARED = [
    Dimension("team", "Team", "team", "A team's name, or `unattributed`.", UNATTRIBUTED, model=Team),
    Dimension(
        "cost_owner",
        "Cost owner",
        "cost_owner",
        "A cost owner's name, or `unattributed`.",
        UNATTRIBUTED,
        model=CostOwner,
    ),
    Dimension("user", "User", "username", "A username.", UNATTRIBUTED),
    Dimension("provider", "Provider", "provider", "Who is paid, such as `aws`.", per_attempt=True),
    Dimension("cluster", "Cluster", "attempt__cluster", "One of our clusters, or `none`.", per_attempt=True),
    Dimension("accelerator", "GPU type", "accelerator", "A GPU type, or `none`.", per_attempt=True),
    Dimension("spot", "Spot", "spot", "Only spot, or only on-demand.", to_text=_spot_text, per_attempt=True),
    Dimension("kind", "Kind", "kind"),
]
DAY = Dimension("day", "Day", "day")
WEEK = Dimension("week", "Week", "day__week_start")
MONTH = Dimension("month", "Month", "day__month_start", to_text=lambda day: f"{day:%Y-%m}")

SPLITS = {dimension.name: dimension for dimension in _DECLARED}
FILTERS = {name: dimension for name, dimension in SPLITS.items() if dimension.filter_help}
PERIODS = {"day": DAY, "week": WEEK, "month": MONTH}
GROUPS = SPLITS | PERIODS
# A statement also tells apart the months that its corrections are for.
DIMENSIONS = GROUPS | {
    "usage_month": Dimension("usage_month", "Month of use", "usage_day__month_start", to_text=MONTH.to_text)
}


def dimension_named(name: str) -> Dimension:
    """One of `DIMENSIONS`, or `label:KEY`."""
    if not name.startswith(LABEL_PREFIX):
        return DIMENSIONS[name]
    label = f"Label {name.removeprefix(LABEL_PREFIX)}"
    return Label(name, label, "attempt__labels", blank=NO_LABEL, per_attempt=True)
