import pytest
from django.db import IntegrityError, connection, transaction

from costs.models import CostRecord, Entry
from tests.costs.support import billed

REFERENCES = [(Entry, "attempt_id")]
for model in (Entry, CostRecord):
    REFERENCES += [(model, column) for column in ("job_id", "team_id", "cost_owner_id", "user_id")]


@pytest.mark.parametrize(("model", "column"), REFERENCES)
def test_the_database_refuses_a_row_that_refers_to_nothing(org, model, column):
    billed(org.engineer, org.ranking, "2026-01-01T00:00", 1)
    row = model.objects.values().get() | {column: 10**9}
    row.pop("id", None)
    CostRecord.objects.all().delete()
    model.objects.create(**row)
    with pytest.raises(IntegrityError, match=column), transaction.atomic():
        connection.check_constraints()
    transaction.set_rollback(True)
