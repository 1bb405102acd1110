"""The `volumes` key of the organisation file."""

from typing import Any

from rest_framework import serializers

from gpuplatform.accounts.models import Team
from gpuplatform.accounts.orgfile.section import Run, Section
from jobs.catalog.orgfile import known_site
from jobs.catalog.placement import LOCAL
from jobs.volumes.models import Volume, validate_name


class VolumeItem(serializers.Serializer[Any]):
    name = serializers.CharField(validators=[validate_name])
    site = serializers.CharField(max_length=100)
    teams = serializers.ListField(child=serializers.CharField(), required=False)


class VolumesSection(Section):
    """A list of teams that is given is the whole list."""

    key = "volumes"
    field = VolumeItem()
    many = True

    def apply(self, value: dict[str, Any], run: Run) -> None:
        name, site = value["name"], known_site(value["site"], run, "site")
        teams = [run.find(Team, team, "teams", index) for index, team in enumerate(value.get("teams", []))]
        if site == LOCAL:
            run.problem("The local runner has no volumes. Name the cluster that has this one.", "site")
        if not run.once(f"Volume {name}", "name") or site is None:
            return
        volume = run.upsert(Volume, f"volume {name}", {"name": name}, site=site)
        if "teams" in value:
            before = volume.team_names()
            volume.teams.set(filter(None, teams))
            if (after := volume.team_names()) != before:
                run.changed(f"Changed the teams of volume {name} from {_listed(before)} to {_listed(after)}.")


def _listed(names: list[str]) -> str:
    return ", ".join(names) or "none"
