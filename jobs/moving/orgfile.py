"""The `placement` key of the organisation file."""

from typing import Any

from rest_framework import serializers

from gpuplatform.accounts.orgfile.section import Run, Section
from jobs.moving.models import PlacementRule


class PlacementItem(serializers.ModelSerializer[PlacementRule]):
    class Meta:
        model = PlacementRule
        fields = ["move_on_minutes"]


class PlacementSection(Section):
    key = "placement"
    field = PlacementItem()

    def apply(self, value: dict[str, Any], run: Run) -> None:
        rule, _ = PlacementRule.objects.get_or_create(id=1)
        run.update(rule, "placement", **value)
