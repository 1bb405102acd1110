"""Who may do what. Which rows a user sees is each model's `visible_to`."""

from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet

from gpuplatform.accounts.models import CostOwner, Role, User


def is_admin(user: User) -> bool:
    return user.role == Role.ADMIN


def sees_all_costs(user: User) -> bool:
    return user.role in (Role.FINANCE, Role.ADMIN)


def is_member(user: User, team_id: int | None) -> bool:
    return team_id is not None and user.memberships.filter(team_id=team_id).exists()


def manages_team(user: User, team_id: int | None) -> bool:
    """Admins, and the team's leads."""
    return is_admin(user) or (
        team_id is not None and user.memberships.filter(team_id=team_id, is_lead=True).exists()
    )


def cost_owners_of(user: User) -> QuerySet[CostOwner]:
    """The cost owners that this user's jobs may name."""
    return CostOwner.objects.filter(is_active=True, team__memberships__user=user).select_related("team")


def require(allowed: bool, reason: str) -> None:
    if not allowed:
        raise PermissionDenied(reason)


def require_finance(user: User) -> None:
    require(sees_all_costs(user), "This is for finance and admins.")
