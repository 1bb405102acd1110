"""The names of teams and cost owners in a report.

A report whose last day lies in a closed month uses the names as they were at that closing. So a rename
changes neither that month's exports nor what its links lead to.
"""

from collections.abc import Collection
from datetime import date

from django.db import connection
from django.db.models import BigIntegerField, F, QuerySet, Subquery
from django.db.models.functions import Coalesce

from costs.models import NameAtClosing, Statement
from costs.periods import month_of
from gpuplatform.accounts.models import CostOwner, Team

NamedModel = type[Team | CostOwner]


def remember(statement: Statement) -> None:
    for model, columns in ((Team, ["name"]), (CostOwner, ["name", "gl_code"])):
        NameAtClosing.objects.bulk_create(
            NameAtClosing(statement=statement, model=model._meta.model_name or "", **row)
            for row in model.objects.values(*columns, object_id=F("id"))
        )


def at_closings(model: NamedModel) -> QuerySet[NameAtClosing]:
    return NameAtClosing.objects.filter(model=model._meta.model_name)


def table(model: NamedModel, last_day: date | None) -> str:
    """SQL for a table of `id` and `name`."""
    if last_day is None:
        return model._meta.db_table
    return f"""(
        SELECT present.id, coalesce(closed.name, present.name) AS name FROM {model._meta.db_table} present
        LEFT JOIN costs_nameatclosing closed
        ON closed.object_id = present.id AND closed.model = '{model._meta.model_name}'
        AND closed.statement_id = (SELECT id FROM costs_statement WHERE month = '{month_of(last_day)}'))"""


def joins(last_day: date | None) -> str:
    """SQL that joins `team` and `owner` to `record`, which has a `team_id` and a `cost_owner_id`."""
    return f"""LEFT JOIN {table(Team, last_day)} team ON team.id = record.team_id
               LEFT JOIN {table(CostOwner, last_day)} owner ON owner.id = record.cost_owner_id"""


def by_id(model: NamedModel, ids: Collection[int | None], last_day: date | None) -> dict[int, str]:
    with connection.cursor() as cursor:
        sql = f"SELECT id, name FROM {table(model, last_day)} named WHERE id = ANY(%s::bigint[])"
        cursor.execute(sql, [list(ids)])
        return dict(cursor.fetchall())


def id_of(model: NamedModel, name: str, last_day: date | None) -> Coalesce:
    """Who had the name in the report's month, or else has it today, or else had it last."""
    former = at_closings(model).filter(name=name).order_by("-statement__month").values("object_id")
    candidates = [Subquery(model.objects.filter(name=name).order_by().values("id")), Subquery(former[:1])]
    if last_day:
        candidates.insert(0, Subquery(former.filter(statement__month=month_of(last_day))[:1]))
    return Coalesce(*candidates, output_field=BigIntegerField())
