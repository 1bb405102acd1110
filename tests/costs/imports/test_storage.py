import pytest
from django.db import IntegrityError, connection, transaction

from costs.imports.owners import Owners
from gpuplatform.accounts.models import User
from jobs.models import Job
from tests.costs.imports.support import imported, problems_of, row
from tests.costs.support import assert_totals_match_entries

pytestmark = pytest.mark.usefixtures("org")


def test_a_user_who_is_deleted_during_an_import_stops_it(monkeypatch):
    User.objects.create(username="leaver")
    monkeypatch.setattr(Owners, "save_new", lambda _: User.objects.filter(username="leaver").delete())
    [(_, _, message)] = problems_of(row(user="leaver"))
    assert "has just been deleted" in message
    assert not Job.objects.exists()


def test_references_are_checked_after_an_import():
    imported(row())
    with connection.cursor() as cursor:
        cursor.execute("SET CONSTRAINTS ALL IMMEDIATE")
    with pytest.raises(IntegrityError), transaction.atomic():
        Job.objects.update(team_id=10**9)


def test_an_import_needs_no_superuser(monkeypatch):
    monkeypatch.setattr("costs.imports.storage.BATCH", 1)
    with connection.cursor() as cursor:
        cursor.execute("CREATE ROLE ordinary IN ROLE pg_read_all_data, pg_write_all_data")
        cursor.execute("SET LOCAL ROLE ordinary")
    assert imported(row("1"), row("2")).jobs == 2
    assert_totals_match_entries()
