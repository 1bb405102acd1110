from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone

from costs import ledger
from costs.imports import storage
from costs.imports.importing import import_jobs
from costs.imports.reading import Options
from costs.reports import totals
from costs.reports.selection import Selection
from gpuplatform.accounts.changes.tier import change_tier
from jobs.models import DiscoveryCursor, Job
from jobs.workers.discover import discover
from tests.costs.imports.support import ids_of_jobs, imported, problems_of, row, undo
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
    assert "Left out 1 job (1 row) known from SkyPilot: x." in outcome.notes
    assert ids_of_jobs() > {"its twin", "other", "z"}


def test_discovery_leaves_out_what_was_imported(in_skypilot):
    imported(the_same())
    discover()
    assert Job.objects.get().origin == "imported"


def test_a_removed_job_is_not_imported_again_but_an_older_one_that_we_never_had_is():
    imported(row("1", 100))
    purge_and_raise_the_tier()
    outcome = imported(row("1", 100), row("2", 200))
    assert outcome.notes == ["Left out 1 job (1 row) that retention removed; the totals hold them."]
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


@pytest.mark.parametrize(("first", "second"), [("00741", "741"), ("741", "00741"), ("0741", "00741.0")])
@pytest.mark.parametrize("is_removed", [False, True])
def test_an_id_that_lost_its_zeros_in_a_spreadsheet_counts_once(first, second, is_removed):
    imported(row(first, 100, provider="CoreWeave", accelerator="H100"))
    if is_removed:
        purge_and_raise_the_tier()
    assert imported(row(second, 100, provider="coreweave", accelerator="h100")).jobs == 0
    assert totals.total(Selection()).usd == 48


def test_the_id_of_a_removed_job_can_be_used_again_by_a_later_one():
    imported(row("1", 100))
    purge_and_raise_the_tier()
    assert imported(row("1", 3)).jobs == 1


def sacct(provider, days_ago):
    start = timezone.now().replace(minute=0, second=0) - timedelta(days=days_ago)
    times = f"{start:%Y-%m-%dT%H:%M:%S}|{start + timedelta(hours=1):%Y-%m-%dT%H:%M:%S}"
    data = f"JobID|Account|State|Start|End|AllocTRES\n7|search|COMPLETED|{times}|cpu=1,gres/gpu=1\n"
    return lambda: import_jobs(data.encode(), options=Options(provider=provider)).jobs


def test_two_slurm_clusters_may_use_one_id():
    north, south = sacct("north", 3), sacct("south", 5)
    assert [north(), south(), north(), south()] == [1, 1, 0, 0]
    assert ids_of_jobs() == {"7", "south:7"}


def test_a_job_that_is_discovered_during_its_import_counts_once(in_skypilot, monkeypatch):
    store = storage.store
    monkeypatch.setattr(storage, "store", lambda *arguments: (discover(), store(*arguments)))
    [(_, _, message)] = problems_of(the_same())
    assert "SkyPilot has just reported" in message


def test_discovery_finds_a_job_that_only_an_undone_import_had_kept_out(in_skypilot):
    summary = imported(the_same())
    discover()
    undo(summary.import_id)
    discover()
    assert Job.objects.get().origin == "discovered"
