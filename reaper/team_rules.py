"""Each team's rule: the organisation's, with the team's overrides."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from reaper.models import ReaperSettings, TeamRule
from reaper.rules.rule import RULE_FIELDS, Rule


@dataclass(frozen=True)
class TeamRules:
    default: Rule
    overrides: Mapping[int, Mapping[str, Any]]  # by team

    @classmethod
    def saved(cls) -> "TeamRules":
        overrides = {row.team_id: rule_values(vars(row)) for row in TeamRule.objects.all()}
        return cls(Rule(**rule_values(vars(ReaperSettings.current()))), overrides)

    def of(self, team_id: int | None) -> Rule:
        differences = self.overrides.get(team_id) if team_id else None
        return replace(self.default, **differences) if differences else self.default


def rule_values(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: values[name] for name in RULE_FIELDS if values.get(name) not in (None, "")}
