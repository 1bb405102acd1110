"""An import names a few teams, cost owners and users very many times, so it checks each of them once."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from django.db import connection
from django.db.models import Model

from costs.imports.owners import Owners
from costs.imports.reading import PastJob
from gpuplatform.accounts.models import CostOwner, Team, User
from gpuplatform.core.bulk import id_array
from gpuplatform.core.problems import Problem, Refusal


@contextmanager
def checked_once(jobs: Sequence[PastJob], owners: Owners) -> Iterator[None]:
    """In place of PostgreSQL's check of each row, a quarter of its work, if our role may turn that off."""
    cost_owners = [found for name in {job.cost_owner for job in jobs} if (found := owners.cost_owner(name))]
    _hold(CostOwner, {cost_owner.pk for cost_owner in cost_owners})
    _hold(Team, {cost_owner.team_id for cost_owner in cost_owners})
    _hold(User, {pk for pk, _ in map(owners.user, {job.user for job in jobs}) if pk})
    with connection.cursor() as cursor:
        cursor.execute("SELECT has_parameter_privilege('session_replication_role', 'SET')")
        if may := cursor.fetchone()[0]:
            cursor.execute("SET LOCAL session_replication_role = replica")
        yield
        if may:  # after an error, the rollback does this
            cursor.execute("SET LOCAL session_replication_role = DEFAULT")


def _hold(model: type[Model], ids: set[int]) -> None:
    """As a foreign key does: until the commit, nobody can delete these rows."""
    with connection.cursor() as cursor:
        cursor.execute(
            f"SELECT FROM {model._meta.db_table} WHERE id = ANY(%s) FOR KEY SHARE", [id_array(ids)]
        )
        if cursor.rowcount < len(ids):
            message = f"A {model._meta.verbose_name} of this file has just been deleted. Import it again."
            raise Refusal(Problem("changed", message), 409)
