from datetime import date
from importlib import import_module

import pytest
from django.apps import apps

from costs.finance import statements
from costs.models import NameAtClosing
from gpuplatform.accounts.models import CostOwner, Team
from tests.costs.support import at, billed, get

MAY = {"from": "2026-05-01", "to": "2026-05-31"}


@pytest.fixture
def closed_may(org, time_machine):
    time_machine.move_to(at("2026-06-10T12:00"), tick=False)
    billed(org.engineer, org.ranking, "2026-05-10T00:00", 1)
    billed(org.other_engineer, org.detection, "2026-05-10T00:00", 2)
    statements.close(date(2026, 5, 1), org.finance)
    return org


def exports(user):
    layouts = ("records", "daily", "statement", "focus", "summary")
    return [get(user, "export", layout=layout, **MAY) for layout in layouts]


def rename_teams():
    """The second takes the name that the first had."""
    Team.objects.filter(name="search").update(name="retrieval")
    Team.objects.filter(name="vision").update(name="search")


def test_a_closed_month_keeps_its_bytes_and_its_links_through_renames(closed_may, client):
    org = closed_may
    before = exports(org.finance), exports(org.lead)
    rename_teams()
    CostOwner.objects.filter(pk=org.ranking.pk).update(name="retrieval/ranking")
    assert (exports(org.finance), exports(org.lead)) == before

    client.force_login(org.finance)
    lines = client.get("/costs/finance/?month=2026-05").context["lines"]
    assert [client.get(url).context["total"].usd for _, url in lines] == [3, 6]
    assert get(org.finance, "summary", team="retrieval", **MAY)["total_usd"] == "3.00"
    assert [row["key"] for row in get(org.finance, "summary")["rows"]] == ["search", "retrieval"]


def test_the_migration_finds_the_names_of_months_that_are_closed_already(closed_may):
    before = exports(closed_may.finance)
    NameAtClosing.objects.all().delete()
    rename_teams()
    import_module("costs.migrations.0005_names_at_closing").remember_names(apps, None)
    assert exports(closed_may.finance) == before
