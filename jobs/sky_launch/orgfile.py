"""The `sky_launch` key of the organisation file."""

from typing import Any

from rest_framework import serializers

from gpuplatform.accounts.changes.sky_launch_mode import change_mode
from gpuplatform.accounts.models import SkyLaunchMode
from gpuplatform.accounts.orgfile.fields import Choice
from gpuplatform.accounts.orgfile.section import Run, Section


class SkyLaunchItem(serializers.Serializer[Any]):
    mode = Choice(SkyLaunchMode.values, required=False)


class SkyLaunchSection(Section):
    key = "sky_launch"
    field = SkyLaunchItem()

    def apply(self, value: dict[str, Any], run: Run) -> None:
        if "mode" not in value:
            return
        was = change_mode(value["mode"], run.actor)
        if was != value["mode"]:
            run.changed(f"Changed the mode of sky_launch from {was} to {value['mode']}.")
