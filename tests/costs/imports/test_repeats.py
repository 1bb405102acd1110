from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone

from costs import ledger
from costs.reports import totals
from costs.reports.selection import Selection
from gpuplatform.accounts.changes.tier import change_tier
from jobs.models import DiscoveryCursor, Job
from jobs.workers.discover import discover
from tests.costs.imports.support import imported, row
from tests.costs.support import purge_after_notice
from tests.support.scripted_skypilot import NOW

HOUR, DAY = 3600, 86400
END = NOW - 100 * DAY


@pytest.fixture(autouse=True)
def on_scale(org):
    change_tier("scale", None)


@pytest.fixture
def in_skypilot(scripted):
    scripted.add_job("old", "SUCCEEDED", "DONE", submitted_at=END - 3 * HOUR, end_at=END, user_name="eng1")
    scripted.add_cluster("old-1", (END - 2 * HOUR, END))


def the_same(job_id="x", **cells):
    start, end = (datetime.fromtimestamp(at, UTC).isoformat() for at in (END - 2 * HOUR + 90, END))
    return row(job_id, **{"name": "old", "start": start, "end": end, **cells})


def purge_and_raise_the_tier():
    change_tier("team", None, timezone.now() - timedelta(days=8))
    assert purge_after_notice() == 1
    change_tier("scale", None)


def test_import_leaves_out_what_discovery_has(in_skypilot):
    discover()
    outcome = imported(
        the_same("x"), the_same("its twin"), the_same("other", user="eng2"), row("z", name="old")
    )
    assert [job.job_id for job in outcome.from_skypilot] == ["x"]
    assert {job.job_id for job in outcome.added} == {"its twin", "other", "z"}


def test_discovery_leaves_out_what_was_imported(in_skypilot):
    imported(the_same())
    discover()
    assert Job.objects.get().origin == "imported"


def test_a_removed_job_is_not_imported_again_but_an_older_one_that_we_never_had_is():
    imported(row("1", 100))
    purge_and_raise_the_tier()
    outcome = imported(row("1", 100), row("2", 200))
    assert [job.job_id for job in outcome.removed] == ["1"]
    assert totals.total(Selection()).usd == 2 * 48


def test_a_removed_job_of_skypilot_comes_back_neither_way(in_skypilot):
    discover()
    ledger.post_due()
    remote_id, before = Job.objects.get().remote_id, totals.total(Selection())
    purge_and_raise_the_tier()
    DiscoveryCursor.objects.all().delete()  # as when the server's address changes
    discover()
    imported(the_same(remote_id))
    assert not Job.objects.exists()
    assert totals.total(Selection()) == before
