from datetime import date, timedelta
from decimal import Decimal
from random import Random

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from costs import ledger
from costs.finance import corrections, statements
from costs.finance.corrections import Signature
from costs.ledger import cost_records
from costs.models import CostRecord, DailyTotal, Entry
from jobs.models import Attempt, Job
from tests.costs.support import assert_totals_match_entries, at, set_zone
from tests.support.organisation import make_attempt, make_job

START = at("2026-05-25T23:10")


def books():
    """All but the length of the longest attempt, which is only brought up to date when it matters."""
    totals = {tuple(row[1:]) for row in DailyTotal.objects.values_list()}
    return totals, list(CostRecord.objects.order_by("pk").values(*cost_records.COLUMNS, "moved"))


def assert_as_if_worked_out_whole():
    posted = books()
    job_ids = list(Job.objects.values_list("id", flat=True))
    with transaction.atomic():
        ledger.post(job_ids)
        cost_records.refresh(job_ids)
        assert books() == posted
        transaction.set_rollback(True)
    assert_totals_match_entries()


@pytest.mark.parametrize("wait", [timedelta(seconds=15), timedelta(hours=1), timedelta(days=9)])
def test_a_round_reads_no_past_day_of_a_job_that_only_runs_on(org, time_machine, wait):
    time_machine.move_to(START, tick=False)
    job = make_job(org.engineer, org.ranking)
    make_attempt(job, START - timedelta(days=300), 24 * 200, "1")
    make_attempt(job, START - timedelta(days=50), usd_per_hour="2")
    ledger.post_due()

    time_machine.shift(wait)
    with CaptureQueriesContext(connection) as queries:
        ledger.post_due()
    reads = [query["sql"] for query in queries if "FROM costs_entry" in query["sql"].replace('"', "")]
    assert [sql for sql in reads if '"costs_entry"."running")' not in sql] == []
    assert float(CostRecord.objects.get().usd) == pytest.approx(7200 + 2 * wait / timedelta(hours=1))
    assert_as_if_worked_out_whole()


def test_the_record_follows_an_attempt_that_becomes_the_longest(org, time_machine):
    job = make_job(org.engineer, org.ranking)
    make_attempt(job, START - timedelta(hours=3), 3, provider="aws")
    make_attempt(job, START, provider="gcp")
    providers = []
    for hours in range(1, 5):
        time_machine.move_to(START + timedelta(hours=hours), tick=False)
        ledger.post_due()
        providers.append(CostRecord.objects.get().provider)
    assert providers == ["aws", "aws", "gcp", "gcp"]


@pytest.mark.parametrize("seed", range(3))
def test_rounds_add_up_to_the_whole_through_any_change(org, time_machine, seed):
    random, signature = Random(seed), Signature(org.finance, "because")
    time_machine.move_to(START, tick=False)
    job = make_job(org.engineer, org.ranking)
    jobs, running = Job.objects.all(), Attempt.objects.filter(ended_at=None)
    make_attempt(job, START - timedelta(days=3), 40, "0.777", gpus=3)

    def recover():
        running.update(ended_at=timezone.now(), needs_posting=True)
        for rate in random.sample([None, "0.526", "31.999999"], random.choice([1, 2])):
            make_attempt(job, timezone.now(), usd_per_hour=rate, gpus=7, estimated=random.random() < 0.5)
            time_machine.shift(timedelta(hours=5))

    def close():
        time_machine.move_to(max(timezone.now(), at("2026-06-01T20:00")), tick=False)
        statements.close(date(2026, 5, 1), org.finance)

    changes = [
        recover,
        recover,
        close,
        lambda: set_zone("America/Los_Angeles"),
        lambda: set_zone("Asia/Kathmandu"),
        lambda: corrections.set_rate(running, Decimal("1.000001"), True, signature),
        lambda: corrections.assign_owner(jobs, org.detection, signature),
        lambda: running.update(started_at=running[0].started_at - timedelta(hours=30)),
        lambda: running.update(zone="eu-west-1b"),
        lambda: jobs.update(username="renamed", name="renamed"),
        lambda: time_machine.shift(timedelta(hours=-1)),
    ]
    for change in [recover, *random.sample(changes, len(changes))]:
        change()
        for seconds in (0, 15.123457, random.uniform(1, 100_000)):
            time_machine.shift(timedelta(seconds=seconds))
            ledger.post_due()
        assert_as_if_worked_out_whole()
    assert Entry.objects.filter(running=True).exists()
