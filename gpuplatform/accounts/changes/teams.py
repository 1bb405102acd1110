"""Changes to a team, each audited."""

from django.db import transaction
from django.db.models import ForeignObjectRel, Model

from gpuplatform.accounts.audit import audit
from gpuplatform.accounts.models import CostOwner, GroupRule, Membership, Team, User


@transaction.atomic
def set_member(team: Team, user: User, is_lead: bool, by: User) -> None:
    values = {"is_lead": is_lead, "from_group": False, "lead_from_group": False}
    was_lead = team.memberships.filter(user=user).values_list("is_lead", flat=True).first()
    team.memberships.update_or_create(user=user, defaults=values)
    audit(by, "team.set_member", team.name, user=user.username, lead=is_lead, lead_was=was_lead)


@transaction.atomic
def remove_member(team: Team, user: User, by: User) -> None:
    team.memberships.filter(user=user).delete()
    audit(by, "team.remove_member", team.name, user=user.username)


@transaction.atomic
def set_cost_owner_active(owner: CostOwner, active: bool, by: User) -> None:
    owner.is_active = active
    owner.save(update_fields=["is_active"])
    audit(by, "cost_owner.restore" if active else "cost_owner.retire", owner.name, team=owner.team.name)


@transaction.atomic
def delete_unused(team: Team, by: User) -> bool:
    """A team made by mistake can go. One that a job, a cost or a budget refers to stays."""
    # The locks hold back a job that is being submitted to it.
    rows: list[Model] = [
        *Team.objects.select_for_update().filter(pk=team.pk),
        *team.cost_owners.select_for_update(),
    ]
    if any(_is_referred_to(row) for row in rows):
        return False
    audit(by, "team.delete", team.name)
    team.cost_owners.all().delete()
    team.delete()
    return True


def _is_referred_to(row: Model) -> bool:
    return any(
        relation.field.model._base_manager.filter(**{relation.field.name: row}).exists()
        for relation in row._meta.get_fields(include_hidden=True)
        if isinstance(relation, ForeignObjectRel)
        and relation.related_model not in (CostOwner, GroupRule, Membership)
    )
