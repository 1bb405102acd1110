"""The users and cost owners that a file names. Case does not matter, and no name is dropped."""

from collections import Counter
from collections.abc import Iterable, Iterator

from django.core.exceptions import ValidationError

from costs.imports.reading import PastJob
from gpuplatform.accounts.changes.renaming import check_was_not_renamed
from gpuplatform.accounts.models import CostOwner, Team, User
from gpuplatform.core.problems import Problem


class Owners:
    def __init__(self, may_create_teams: bool) -> None:
        self._may_create_teams = may_create_teams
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
        self.new_teams: list[Team] = []
        self.new_cost_owners: list[CostOwner] = []

    def user(self, name: str) -> tuple[int | None, str]:
        """Someone with no account keeps their name, and gets none: they may have left long ago."""
        found = self._users.get(name.casefold())
        return (found.pk, found.username) if found else (None, name)

    def cost_owner(self, name: str) -> CostOwner | None:
        return self._owners.get(name) or self._owners.get(name.casefold())

    def add_missing(self, jobs: Iterable[PastJob], encoding_is_guessed: bool) -> Iterator[Problem]:
        """Note the cost owners to create, and yield why any cannot be. Nothing is saved yet."""
        refused: set[str] = set()
        for job in jobs:
            name = job.cost_owner
            if not name or name in refused or self.cost_owner(name):
                continue
            if encoding_is_guessed and not name.isascii():
                refused.add(name)
                message = (
                    f"The new cost owner {name!r} is ambiguous, as the file is not Unicode and was read as "
                    "Windows-1252. Name its encoding (--encoding), such as cp1252 or cp1251, "
                    "or save it as UTF-8."
                )
                yield Problem("ambiguous", message, "cost_owner", job.line)
                continue
            try:
                self._add(name)
            except ValidationError as error:
                refused.add(name)
                message = (
                    f"cost_owner {name!r} does not exist, and cannot be created. {' '.join(error.messages)}"
                )
                yield Problem("bad_row", message, "cost_owner", job.line)

    def _add(self, name: str) -> None:
        """`search/ranking` goes into the team `search`; a name with no slash into a team of that name."""
        owner = CostOwner(name=name)
        owner.clean_fields(exclude=["team"])
        check_was_not_renamed(CostOwner, name)
        team_name = name.partition("/")[0].strip()
        owner.team = self._teams.get(team_name.casefold()) or self._add_team(team_name)
        self._owners[name.casefold()] = owner
        self.new_cost_owners.append(owner)

    def _add_team(self, name: str) -> Team:
        team = Team(name=name)
        team.clean_fields()
        check_was_not_renamed(Team, name)
        if not self._may_create_teams:
            raise ValidationError(
                f"There is no team {name!r}, and only an admin's import creates teams. "
                "Correct the name, or ask an admin to add the team or to import this file."
            )
        self._teams[name.casefold()] = team
        self.new_teams.append(team)
        return team

    def save_new(self) -> None:
        Team.objects.bulk_create(self.new_teams)
        CostOwner.objects.bulk_create(self.new_cost_owners)
