"""The `limits` keys of the organisation file. One that is given is whole: what it leaves out is lifted."""

from typing import Any

from gpuplatform.accounts.models import Team, User
from gpuplatform.accounts.orgfile.section import Run, Section
from jobs.limits.models import Limits
from jobs.limits.serializers import LimitsSerializer


class LimitsSection(Section):
    key = "limits"
    field = LimitsSerializer()

    def apply(self, value: dict[str, Any], run: Run) -> None:
        _write(value, run)


class TeamLimitsSection(LimitsSection):
    key = "teams.limits"

    def apply(self, value: dict[str, Any], run: Run) -> None:
        if team := run.find(Team, run.parent["name"]):
            _write(value, run, team=team)


class UserLimitsSection(LimitsSection):
    key = "users.limits"

    def apply(self, value: dict[str, Any], run: Run) -> None:
        if user := run.find(User, run.parent["username"]):
            _write(value, run, user=user)


def _write(values: dict[str, Any], run: Run, team: Team | None = None, user: User | None = None) -> None:
    limits, _ = Limits.objects.get_or_create(team=team, user=user)
    run.update(limits, limits.holder, **values)
