"""Who sets which budget."""

from django.db.models import Exists, OuterRef, QuerySet

from gpuplatform.accounts import access
from gpuplatform.accounts.models import CostOwner, Membership, Team, User

WHO_MAY = (
    "A team's or cost owner's budget is set by the team's leads or an admin, and the organisation's by an "
    "admin. A user's is set by an admin, or by someone else who leads every team of that user."
)


def users_led_by(lead: User) -> QuerySet[User]:
    """A user's budget spans their teams, so leading only some of those is not enough."""
    led = lead.memberships.filter(is_lead=True).values("team")
    places = Membership.objects.filter(user=OuterRef("pk"))
    return User.objects.filter(Exists(places), ~Exists(places.exclude(team__in=led))).exclude(pk=lead.pk)


def settable_teams(by: User) -> QuerySet[Team]:
    if access.is_admin(by):
        return Team.objects.all()
    return Team.objects.filter(memberships__user=by, memberships__is_lead=True)


def settable_users(by: User) -> QuerySet[User]:
    return (User.objects.all() if access.is_admin(by) else users_led_by(by)).order_by("username")


def settable_cost_owners(by: User) -> QuerySet[CostOwner]:
    return CostOwner.objects.filter(team__in=settable_teams(by))


def may_set(by: User, team: Team | None, user: User | None) -> bool:
    """With neither, the budget is the organisation's."""
    if user is not None:
        return settable_users(by).filter(pk=user.pk).exists()
    return access.manages_team(by, team.pk if team else None)


def sets_any(by: User) -> bool:
    return access.is_admin(by) or settable_teams(by).exists()
