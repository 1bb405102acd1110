"""The organisation file's `reaper`, `teams.reaper` and `clusters.prometheus`."""

import math
from typing import Any

from rest_framework import serializers

from gpuplatform.accounts.models import Team
from gpuplatform.accounts.orgfile.fields import Choice
from gpuplatform.accounts.orgfile.section import Run, Section
from jobs.catalog.models import Cluster
from reaper.models import MODES, PrometheusServer, ReaperSettings, TeamRule
from reaper.prometheus.address import validate_labels, validate_url
from reaper.rules.rule import LIMITS, RULE_FIELDS


class RuleNumber(serializers.CharField):
    def to_internal_value(self, data: Any) -> Any:
        least, most = LIMITS[str(self.field_name)]
        text = super().to_internal_value(data)
        try:
            number = float(text.removesuffix("%") if self.field_name == "threshold" else text)
        except ValueError:
            number = math.nan
        if not least <= number <= most:
            unit = "a percentage" if self.field_name == "threshold" else "a number of minutes"
            raise serializers.ValidationError(f"Write {unit} from {least} to {most}, not '{text[:40]}'.")
        return number


class ModeChoice(Choice):
    def to_internal_value(self, data: Any) -> Any:
        # YAML 1.1 tools read a bare `off` as false, and write it back so.
        return super().to_internal_value("off" if str(data).lower() == "false" else data)


class RuleItem(serializers.Serializer[Any]):
    mode = ModeChoice(list(MODES), required=False)
    threshold = RuleNumber(required=False)
    window_minutes = RuleNumber(required=False)
    grace_minutes = RuleNumber(required=False)
    startup_minutes = RuleNumber(required=False)


class ReaperItem(RuleItem, serializers.ModelSerializer[ReaperSettings]):
    class Meta:
        model = ReaperSettings
        exclude = ["id"]


class ReaperSection(Section):
    key = "reaper"
    field = ReaperItem()

    def apply(self, value: dict[str, Any], run: Run) -> None:
        run.update(ReaperSettings.current(), "the reaper", **value)


class TeamRuleSection(Section):
    """What it leaves out follows the organisation's rule."""

    key = "teams.reaper"
    field = RuleItem()

    def apply(self, value: dict[str, Any], run: Run) -> None:
        team = Team.objects.get(name=run.parent["name"])
        values = dict.fromkeys(RULE_FIELDS) | {"mode": ""} | value
        run.upsert(TeamRule, f"the idle rule of team {team}", {"team": team}, **values)


class PrometheusItem(serializers.Serializer[Any]):
    url = serializers.CharField(max_length=1000, validators=[validate_url], required=False, allow_blank=True)
    labels = serializers.DictField(
        child=serializers.CharField(allow_blank=True), validators=[validate_labels], required=False
    )


class PrometheusSection(Section):
    key = "clusters.prometheus"
    field = PrometheusItem()

    def apply(self, value: dict[str, Any], run: Run) -> None:
        if cluster := Cluster.objects.filter(name=run.parent["name"]).first():
            if not hasattr(cluster, "prometheus"):
                with run.reporting():
                    cluster.check_is_kubernetes()
            label = f"the Prometheus of cluster {cluster}"
            run.upsert(PrometheusServer, label, {"cluster": cluster}, **value)
