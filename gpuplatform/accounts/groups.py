"""Teams and roles that follow the identity provider's groups."""

from collections.abc import Collection

from gpuplatform.accounts.audit import audit
from gpuplatform.accounts.models import GroupRule, Role, User

STRONGEST_FIRST = (Role.ADMIN, Role.FINANCE)


def follow_groups(user: User, groups: Collection[str]) -> None:
    """Give what the groups give, and take back what they gave before. An admin's own grants stay."""
    rules = list(GroupRule.objects.filter(group__in=groups).select_related("team"))
    _follow_role(user, {rule.role for rule in rules})
    wanted = {rule.team: False for rule in rules if rule.team}
    wanted |= {rule.team: True for rule in rules if rule.team and rule.is_lead}

    held = {membership.team: membership for membership in user.memberships.select_related("team")}
    for team, membership in held.items():
        if membership.from_group and team not in wanted:
            membership.delete()
            audit(None, "team.remove_member", team.name, user=user.username, through="groups")
    for team, is_lead in wanted.items():
        had = held.get(team)
        if had is None or (had.is_lead != is_lead and (had.from_group or is_lead)):
            user.memberships.update_or_create(team=team, defaults={"is_lead": is_lead, "from_group": True})
            audit(None, "team.set_member", team.name, user=user.username, lead=is_lead, through="groups")


def _follow_role(user: User, given: Collection[str]) -> None:
    own = Role.ENGINEER if user.role_from_group else user.role
    role = next((role for role in STRONGEST_FIRST if role in given or role == own), Role.ENGINEER)
    if role != user.role:
        audit(None, "user.change", user.username, role=role, was=user.role, through="groups")
        user.role, user.role_from_group = role, role != Role.ENGINEER
        user.save(update_fields=["role", "role_from_group"])
