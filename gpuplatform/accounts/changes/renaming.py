"""Correcting a name, where nothing that holds the old one as text would be cut off."""

from django.core.exceptions import ValidationError
from django.db import transaction

from gpuplatform.accounts.audit import audit
from gpuplatform.accounts.models import CostOwner, FormerName, Team, User
from gpuplatform.core.problems import Problem, Refusal

Renameable = User | Team | CostOwner


def name_field(row: Renameable) -> str:
    return "username" if isinstance(row, User) else "name"


def rename_obstacle(row: Renameable) -> str | None:
    """Why it cannot be renamed now."""
    if isinstance(row, Team):
        if row.jobs.live().exists():
            return f"{row} has jobs that have not ended, and Kueue's queues bear its name. Wait for them."
        return None
    if not row.jobs.exists():
        return None
    if isinstance(row, User):
        return f"{row} has jobs, and their costs and SkyPilot know them by this name, so it stays."
    return f"Jobs name {row} in their specs, so it stays. Retire it, and add another."


@transaction.atomic
def rename(row: Renameable, name: str, by: User) -> None:
    # The lock waits for a job that is being stored.
    locked = type(row).objects.select_for_update().get(pk=row.pk)
    if reason := rename_obstacle(locked):
        raise Refusal(Problem("in_use", reason), 409)
    was = str(locked)
    if name != was:
        type(row).objects.filter(pk=row.pk).update(**{name_field(row): name})
        FormerName.objects.create(kind=type(row).__name__, row_id=row.pk, name=was.lower())
        noun = str(row._meta.verbose_name).replace(" ", "_")
        audit(by, f"{noun}.rename", name, was=was)
    row.refresh_from_db()


def check_was_not_renamed(model: type[Renameable], name: str) -> None:
    """A file that still has an old name would make a second row, and move cost owners and people to it."""
    for former in FormerName.objects.filter(kind=model.__name__, name=name.lower()):
        if renamed := model.objects.filter(pk=former.row_id).first():
            kind = model._meta.verbose_name
            fix = f"Use that name, or first add a new {name} in the browser."
            raise ValidationError(f"The {kind} {name} is now called {renamed}. {fix}")
