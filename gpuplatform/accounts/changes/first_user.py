"""What the first start makes, so that someone can sign in and run a job."""

from gpuplatform.accounts.audit import audit
from gpuplatform.accounts.models import CostOwner, Membership, Role, Team, User

FIRST_USER = "admin"
FIRST_TEAM = "platform"
FIRST_COST_OWNER = "platform/general"


def make_first_user(password: str | None) -> None:
    user = User.objects.create_superuser(FIRST_USER, password=password, role=Role.ADMIN)
    team, _ = Team.objects.get_or_create(name=FIRST_TEAM)
    Membership.objects.create(user=user, team=team, is_lead=True)
    CostOwner.objects.get_or_create(name=FIRST_COST_OWNER, defaults={"team": team})
    audit(None, "user.create", FIRST_USER, role=Role.ADMIN)
