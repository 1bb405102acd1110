"""Teams and roles that follow the identity provider's groups."""

from collections.abc import Collection

from django.db.models import Q

from gpuplatform.accounts.audit import audit
from gpuplatform.accounts.models import GroupRule, Membership, Role, User

STRONGEST_FIRST = (Role.ADMIN, Role.FINANCE)


def follow_groups(user: User, groups: Collection[str] | None) -> None:
    """Give what the groups give, and take back what they gave before. An admin's own grants stay."""
    if groups is None:
        # Some providers also omit an empty list, so admins must be able to see who kept something this way.
        if user.role_before_group or user.memberships.filter(Q(from_group=True) | Q(lead_from_group=True)):
            audit(None, "user.keep_access", user.username, why="The provider sent no groups claim.")
        return
    rules = list(GroupRule.objects.filter(group__in=groups).select_related("team"))
    _follow_role(user, {rule.role for rule in rules})
    teams = {rule.team for rule in rules if rule.team}
    led = {rule.team for rule in rules if rule.is_lead}

    held = {membership.team: membership for membership in user.memberships.select_related("team")}
    for team in teams | set(held):
        membership = held.get(team) or Membership(user=user, team=team, from_group=True)
        own_lead = membership.is_lead and not membership.lead_from_group
        is_lead = own_lead or team in led
        if membership.from_group and team not in teams:
            membership.delete()
            audit(None, "team.remove_member", team.name, user=user.username, through="groups")
        elif team not in held or membership.is_lead != is_lead:
            membership.is_lead = membership.lead_from_group = is_lead
            membership.save()
            audit(None, "team.set_member", team.name, user=user.username, lead=is_lead, through="groups")


def _follow_role(user: User, given: Collection[str]) -> None:
    own = user.role_before_group or user.role
    role = next((role for role in STRONGEST_FIRST if role in given or role == own), Role.ENGINEER)
    if role != user.role:
        audit(None, "user.change", user.username, role=role, was=user.role, through="groups")
        user.role, user.role_before_group = role, "" if role == own else own
        user.save(update_fields=["role", "role_before_group"])
