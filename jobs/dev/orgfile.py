"""The `dev` key of the organisation file."""

from decimal import Decimal
from typing import Any

from rest_framework import serializers

from gpuplatform.accounts.orgfile.section import Run, Section
from jobs.dev.models import LONGEST_HOURS, MOST_GPUS, SHORTEST_HOURS, DevRule


class DevItem(serializers.Serializer[Any]):
    max_gpus = serializers.DecimalField(6, 2, min_value=Decimal(0), max_value=MOST_GPUS, required=False)
    lifetime_hours = serializers.DecimalField(
        5, 2, min_value=SHORTEST_HOURS, max_value=LONGEST_HOURS, required=False
    )


class DevSection(Section):
    key = "dev"
    field = DevItem()

    def apply(self, value: dict[str, Any], run: Run) -> None:
        rule, _ = DevRule.objects.get_or_create(id=1)
        run.update(rule, "dev environments", **value)
