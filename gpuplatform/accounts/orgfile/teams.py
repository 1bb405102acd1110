"""The `teams` key. A list that is given is the whole list; one that is left out stays as it is."""

from typing import Any

from rest_framework import serializers

from gpuplatform.accounts.changes.renaming import check_was_not_renamed
from gpuplatform.accounts.models import CostOwner, Membership, Team, User
from gpuplatform.accounts.names import (
    clean_name,
    validate_cost_owner_name,
    validate_team_name,
    validate_workspace,
)
from gpuplatform.accounts.orgfile.fields import Name
from gpuplatform.accounts.orgfile.section import Run, Section, stored_name


class TeamItem(serializers.Serializer[Any]):
    name = Name(max_length=100, validators=[validate_team_name])
    workspace = serializers.CharField(
        max_length=63, required=False, allow_blank=True, validators=[validate_workspace]
    )
    cost_owners = serializers.ListField(
        child=Name(max_length=200, validators=[validate_cost_owner_name]), required=False
    )
    leads = serializers.ListField(child=serializers.CharField(), required=False)
    members = serializers.ListField(child=serializers.CharField(), required=False)


class TeamsSection(Section):
    key = "teams"
    field = TeamItem()
    many = True

    def apply(self, value: dict[str, Any], run: Run) -> None:
        name = stored_name(Team, value["name"])
        if not run.once(f"Team {name.lower()}", "name"):
            run.upsert(Team, f"team {name}", {"name": name})  # what refers to it then finds it
            return
        _check_if_new(Team, name, run, "name")
        settings = {"workspace": value["workspace"]} if "workspace" in value else {}
        team = run.upsert(Team, f"team {name}", {"name": name}, **settings)
        if "cost_owners" in value:
            _set_cost_owners(team, [stored_name(CostOwner, owner) for owner in value["cost_owners"]], run)
        _set_people(team, _people(value, "leads", run), _people(value, "members", run), run)


def _check_if_new(model: type[Team | CostOwner], name: str, run: Run, *at: str | int) -> None:
    if not model.objects.filter(name=name).exists():
        with run.reporting(*at):
            clean_name(model(), name)
            check_was_not_renamed(model, name)


def _set_cost_owners(team: Team, names: list[str], run: Run) -> None:
    for index, name in enumerate(names):
        if run.once(f"Cost owner {name}", "cost_owners", index):
            _check_if_new(CostOwner, name, run, "cost_owners", index)
            run.upsert(CostOwner, f"cost owner {name}", {"name": name}, team=team, is_active=True)
    for owner in team.cost_owners.filter(is_active=True).exclude(name__in=names):
        owner.is_active = False
        owner.save(update_fields=["is_active"])
        run.changed(f"Retired cost owner {owner}. Its costs stay.")


def _people(item: dict[str, Any], key: str, run: Run) -> set[User] | None:
    if key not in item:
        return None
    found = (run.find(User, name, key, index) for index, name in enumerate(item[key]))
    return {user for user in found if user}


def _set_people(team: Team, leads: set[User] | None, members: set[User] | None, run: Run) -> None:
    held = {membership.user: membership for membership in team.memberships.select_related("user")}
    # Those who are here through a group come and go with that group.
    own = {user for user, membership in held.items() if not membership.from_group}
    own_leads = {user for user in own if held[user].is_lead and not held[user].lead_from_group}
    leads = own_leads if leads is None else leads
    everyone = leads | (own if members is None else members)

    for user in sorted(everyone | own, key=str):
        role = "a lead" if user in leads else "a member"
        if user not in everyone:
            held[user].delete()
            run.changed(f"Removed {user} from team {team}.")
        elif user not in held:
            Membership.objects.create(team=team, user=user, is_lead=user in leads)
            run.changed(f"Added {user} to team {team}, as {role}.")
        elif user not in own or (user in own_leads) != (user in leads):
            team.memberships.filter(user=user).update(
                is_lead=user in leads, from_group=False, lead_from_group=False
            )
            run.changed(f"Made {user} {role} of team {team}.")
