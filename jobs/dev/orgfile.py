"""The `dev` key of the organisation file."""

from typing import Any

from rest_framework import serializers

from gpuplatform.accounts.orgfile.section import Run, Section
from jobs.dev.models import DevRule


class DevItem(serializers.ModelSerializer[DevRule]):
    class Meta:
        model = DevRule
        fields = ["max_gpus", "lifetime_hours"]


class DevSection(Section):
    key = "dev"
    field = DevItem()

    def apply(self, value: dict[str, Any], run: Run) -> None:
        rule, _ = DevRule.objects.get_or_create(id=1)
        run.update(rule, "dev environments", **value)
