"""The users and cost owners that a file names. Case does not matter, and no name is dropped."""

from collections import Counter
from collections.abc import Iterable

from django.core.exceptions import ValidationError

from costs.imports.reading import PastJob
from gpuplatform.accounts.models import CostOwner, Team, User
from gpuplatform.formats.csvfiles import Table


class Owners:
    def __init__(self) -> None:
        users = list(User.objects.only("username", "email"))
        emails = Counter(user.email.casefold() for user in users)
        self._users = {
            user.email.casefold(): user for user in users if user.email and emails[user.email.casefold()] == 1
        }
        self._users |= {user.username.casefold(): user for user in users}
        self._teams = {team.name.casefold(): team for team in Team.objects.all()}
        owners = list(CostOwner.objects.all())
        self._owners = {owner.name.casefold(): owner for owner in owners}
        self._owners |= {owner.name: owner for owner in owners}
        self.new_teams: list[str] = []
        self.new_cost_owners: list[str] = []
        self.without_account: set[str] = set()

    def user(self, name: str) -> tuple[int | None, str]:
        """Someone with no account keeps their name, and gets none: they may have left long ago."""
        if found := self._users.get(name.casefold()):
            return found.pk, found.username
        if name:
            self.without_account.add(name)
        return None, name

    def cost_owner(self, name: str) -> CostOwner | None:
        return self._owners.get(name) or self._owners.get(name.casefold())

    def create_missing(self, jobs: Iterable[PastJob], table: Table) -> None:
        """`search/ranking` goes into the team `search`; a name with no slash into a team of that name."""
        refused: set[str] = set()
        for job in jobs:
            name = job.cost_owner
            if name and name not in refused and not self.cost_owner(name):
                try:
                    self._create(name)
                except ValidationError as error:
                    refused.add(name)
                    message = f"cost_owner {name!r} does not exist, and cannot be created with its team."
                    table.reject(job.line, "cost_owner", f"{message} {' '.join(error.messages)}")

    def _create(self, name: str) -> None:
        team_name = name.partition("/")[0].strip()
        team = self._teams.get(team_name.casefold()) or Team(name=team_name)
        owner = CostOwner(name=name)
        team.clean_fields()
        owner.clean_fields(exclude=["team"])
        if team.pk is None:
            team.save()
            self._teams[team_name.casefold()] = team
            self.new_teams.append(team_name)
        owner.team = team
        owner.save()
        self._owners[name.casefold()] = owner
        self.new_cost_owners.append(name)
