"""Changes to a team, each audited."""

from collections.abc import Iterator

from django.db import transaction
from django.db.models import CASCADE, SET_NULL, ForeignObjectRel, Model

from gpuplatform.accounts.audit import audit
from gpuplatform.accounts.models import CostOwner, GroupRule, Membership, Team, User
from gpuplatform.core.problems import Problem, Refusal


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
def set_workspace(team: Team, workspace: str, by: User) -> None:
    if workspace != team.workspace:
        audit(by, "team.set_workspace", team.name, workspace=workspace, workspace_was=team.workspace)
        team.workspace = workspace
        team.save(update_fields=["workspace"])


@transaction.atomic
def set_cost_owner_active(owner: CostOwner, active: bool, by: User) -> None:
    owner.is_active = active
    owner.save(update_fields=["is_active"])
    audit(by, "cost_owner.restore" if active else "cost_owner.retire", owner.name, team=owner.team.name)


@transaction.atomic
def delete_unused(team: Team, by: User) -> None:
    """A team made by mistake can go. Raises a Refusal that names what still refers to it."""
    # The locks hold back a job that is being submitted to it.
    rows: list[Model] = [
        *Team.objects.select_for_update().filter(pk=team.pk),
        *team.cost_owners.select_for_update(),
    ]
    obstacles = [relation for row in rows for relation in _references_to(row)]
    # Settings would be deleted with the team. Whatever else refers to it is its history.
    history = [relation for relation in obstacles if relation.on_delete is not CASCADE]
    if history:
        found = "jobs" if any(relation.name == "jobs" for relation in history) else "costs"
        raise Refusal(Problem("in_use", f"{team} has {found}, so it stays. Retire its cost owners."), 409)
    if obstacles:
        kinds = sorted({str(relation.field.model._meta.verbose_name_plural) for relation in obstacles})
        message = f"{team} still has {' and '.join(kinds)}. Remove those, then delete the team."
        raise Refusal(Problem("in_use", message), 409)
    audit(by, "team.delete", team.name)
    team.cost_owners.all().delete()
    team.delete()


def _references_to(row: Model) -> Iterator[ForeignObjectRel]:
    """Members, groups and cost owners go with the team, and a past message outlives it."""
    for relation in row._meta.get_fields(include_hidden=True):
        if not isinstance(relation, ForeignObjectRel) or relation.on_delete is SET_NULL:
            continue
        model = relation.field.model
        # A many-to-many relation is found again as its own table's foreign key.
        if model in (CostOwner, GroupRule, Membership) or relation.many_to_many:
            continue
        if model._base_manager.filter(**{relation.field.name: row}).exists():
            yield relation
