from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta
from decimal import Decimal
from threading import Event

import pytest
from django.db import DatabaseError, connection, transaction
from django.utils import timezone

from costs import ledger, tasks
from costs.models import CostRecord, Entry
from costs.reports import totals
from costs.reports.selection import Selection
from jobs.models import Attempt, Job
from jobs.states import State
from tests.costs.support import assert_totals_match_entries, at, billed, get, revise, set_zone
from tests.support.organisation import make_attempt, make_job, make_organisation


def spent():
    return totals.total(Selection()).usd


def by_day():
    return {key: spend.usd for (key,), spend in totals.summary(Selection(), "day").rows}


def test_posting_again_adds_nothing(org):
    job = billed(org.engineer, org.ranking, "2026-01-31T22:00", 5)
    entries = list(Entry.objects.values())
    ledger.post([job.pk])
    assert list(Entry.objects.values()) == entries
    assert by_day() == {"2026-01-31": 6, "2026-02-01": 9}
    assert not job.attempts.get().needs_posting


def test_a_running_job_keeps_one_entry_a_day_and_loses_nothing_to_rounding(org, time_machine):
    start = at("2026-01-01T23:00")
    job = make_job(org.engineer, org.ranking)
    make_attempt(job, start, usd_per_hour="0.526")
    for minutes in range(1, 121, 7):
        time_machine.move_to(start + timedelta(minutes=minutes), tick=False)
        ledger.post_due()
    assert spent() == Decimal("1.052") == job.cost_record.usd
    assert list(Entry.objects.order_by("day").values_list("running", flat=True)) == [False, True]

    revise(job, ended_at=start + timedelta(hours=3))
    ledger.post_due()
    assert spent() == Decimal("1.578")
    assert list(Entry.objects.values_list("running", flat=True)) == [False, False]
    assert_totals_match_entries()


def test_a_revised_end_is_appended_and_the_old_entries_stay(org):
    job = billed(org.engineer, org.ranking, "2026-01-31T22:00", 5)
    before = list(Entry.objects.order_by("id").values())
    revise(job, ended_at=at("2026-01-31T23:00"))
    ledger.post_due()
    assert list(Entry.objects.order_by("id").values())[:2] == before
    assert by_day() == {"2026-01-31": 3}
    assert_totals_match_entries()


@pytest.mark.parametrize("change", [lambda rows: rows.update(usd=0), lambda rows: rows.delete()])
def test_the_database_refuses_to_change_an_entry(org, change):
    billed(org.engineer, org.ranking, "2026-01-01T00:00", 1)
    with pytest.raises(DatabaseError, match="Cannot update or delete"), transaction.atomic():
        change(Entry.objects.all())


def test_forgetting_a_job_keeps_its_totals_and_the_guard(org):
    gone = billed(org.engineer, org.ranking, "2026-01-01T00:00", 1)
    billed(org.teammate, org.ranking, "2026-01-01T00:00", 2)
    ledger.forget([gone.pk])
    gone.delete()
    assert (spent(), Entry.objects.count(), CostRecord.objects.count()) == (9, 1, 1)
    assert {key: spend.usd for (key,), spend in totals.summary(Selection(), "user").rows} == {
        "eng2": 6,
        "(expired)": 3,
    }
    with pytest.raises(DatabaseError), transaction.atomic():
        Entry.objects.all().delete()


def test_a_job_that_never_got_a_machine_has_a_record_of_zero(org):
    recent = make_job(org.engineer, org.ranking, State.CANCELLED, ended_at=timezone.now())
    old = make_job(org.engineer, org.ranking, State.FAILED, ended_at=at("2026-01-01T00:00"))
    make_job(org.engineer, org.ranking, State.QUEUED)
    tasks.post_due()
    assert [record["job_id"] for record in get(org.lead, "records")["results"]] == [recent.pk]
    tasks.post_unrecorded()
    tasks.post_job(old.pk)
    found = get(org.lead, "records")["results"]
    assert [(record["job_id"], record["total_usd"]) for record in found] == [
        (old.pk, "0.00"),
        (recent.pk, "0.00"),
    ]
    assert Entry.objects.count() == 2


def test_a_new_time_zone_neither_loses_nor_doubles_a_dollar(org, time_machine):
    billed(org.engineer, org.ranking, "2026-01-01T20:00", 10)
    make_attempt(make_job(org.engineer, org.ranking), at("2026-01-01T20:00"))
    time_machine.move_to(at("2026-01-03T02:00"), tick=False)
    for zone in ("UTC", "America/Los_Angeles", "Asia/Tokyo", "UTC"):
        set_zone(zone)
        ledger.post_due()
        assert spent() == 30 + 90
        assert_totals_match_entries()
    assert totals.total(Selection(date(2026, 1, 3), date(2026, 1, 3))).usd == 6


def test_a_round_takes_as_many_queries_for_many_jobs_as_for_one(org, django_assert_max_num_queries):
    for _ in range(40):
        make_attempt(make_job(org.engineer, org.ranking), timezone.now() - timedelta(days=2))
    with django_assert_max_num_queries(28):
        ledger.post_due()


def in_own_connection(work):
    try:
        return work()
    finally:
        connection.close()


@pytest.mark.django_db(transaction=True)
def test_workers_that_race_post_each_dollar_once():
    org = make_organisation()
    for _ in range(10):
        make_attempt(make_job(org.engineer, org.ranking, State.SUCCEEDED), at("2026-01-01T20:00"), 10)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(in_own_connection, [ledger.post_due] * 4))
    assert (spent(), Entry.objects.count()) == (300, 20)


@pytest.mark.django_db(transaction=True)
def test_a_change_made_during_a_posting_is_posted_by_the_next():
    org = make_organisation()
    job = make_job(org.engineer, org.ranking, State.SUCCEEDED)
    make_attempt(job, at("2026-01-01T00:00"), 1)
    changed, posted = Event(), Event()

    def change_slowly():
        with transaction.atomic():
            Job.objects.select_for_update(no_key=True).get(pk=job.pk)
            revise(job, ended_at=at("2026-01-01T02:00"))
            changed.set()
            assert posted.wait(60)

    with ThreadPoolExecutor(1) as pool:
        change = pool.submit(in_own_connection, change_slowly)
        assert changed.wait(60)
        ledger.post_due()
        posted.set()
        change.result()
    assert (spent(), Attempt.objects.get().needs_posting) == (3, True)
    ledger.post_due()
    assert (spent(), Attempt.objects.get().needs_posting) == (6, False)
