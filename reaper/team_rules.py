"""Each team's rule: the organisation's, with the team's overrides."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from reaper.models import ReaperSettings, TeamRule
from reaper.rules.rule import RULE_FIELDS, Mode, Rule

_MILDEST_FIRST: list[str] = [Mode.OFF, Mode.WARN, Mode.STOP]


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

    def most_lenient(self, team_ids: Iterable[int | None]) -> Rule:
        """Stopping a job stops the tasks of all its teams, so each team's rule must allow it."""
        rules = [self.of(team_id) for team_id in set(team_ids)]
        if len(rules) == 1:
            return rules[0]
        return Rule(
            mode=min((rule.mode for rule in rules), key=_MILDEST_FIRST.index),
            threshold=min(rule.threshold for rule in rules),
            window_minutes=max(rule.window_minutes for rule in rules),
            grace_minutes=max(rule.grace_minutes for rule in rules),
            startup_minutes=max(rule.startup_minutes for rule in rules),
        )


def rule_values(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: values[name] for name in RULE_FIELDS if values.get(name) not in (None, "")}
