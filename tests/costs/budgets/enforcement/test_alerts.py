import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta
from decimal import Decimal

import pytest
from django.conf import settings
from django.db import connection
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from costs import ledger
from costs.budgets.enforcement import alerts
from costs.budgets.enforcement.check import check_all
from costs.budgets.models import Budget, Period
from costs.budgets.rules import span
from gpuplatform.accounts.changes.tier import change_tier
from gpuplatform.accounts.models import Membership
from gpuplatform.demo.budgets import add_sample_budgets
from gpuplatform.notifications.models import Channel, Delivery, Event
from tests.costs.budgets.support import crossings, make_budget, readers, spend, standing_of, told
from tests.costs.support import at, revise, set_zone
from tests.support.organisation import make_attempt, make_job
from tests.support.receivers import SECRET, deliver

pytestmark = pytest.mark.usefixtures("clock")


def test_490_510_520_and_910_alert_at_510_and_910_only(org):
    make_budget(team=org.search)
    counts = []
    for more in (490, 20, 10, 390):
        spend(org.engineer, org.ranking, more)
        check_all()
        check_all()
        counts.append(len(told()))
    assert counts == [0, 1, 1, 2]
    assert crossings() == [(50, "510.00"), (90, "910.00")]


def test_two_workers_that_both_find_an_alert_due_fire_it_once(transactional_db, org, monkeypatch, caplog):
    make_budget(team=org.search)
    both_have_looked, any_due = threading.Barrier(2, timeout=60), alerts.any_due

    def look_together(*args):
        both_have_looked.wait()
        return any_due(*args)

    def worker(_):
        try:
            check_all()
        finally:
            connection.close()

    monkeypatch.setattr(alerts, "any_due", look_together)
    for more in (490, 20, 10, 390):
        spend(org.engineer, org.ranking, more)
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(worker, range(2)))
    assert crossings() == [(50, "510.00"), (90, "910.00")]
    assert caplog.text == ""


def test_a_new_period_starts_afresh_at_the_organisations_midnight(org, clock):
    set_zone("America/Los_Angeles")
    budget = make_budget(team=org.search)
    spend(org.engineer, org.ranking, 510)
    clock.move_to(at("2026-04-01T06:59"))  # April in UTC, but not there
    check_all()
    assert standing_of(budget).used_usd == 510

    clock.move_to(at("2026-04-01T09:00"))
    assert standing_of(budget).used_usd == 0
    spend(org.engineer, org.ranking, 600)
    check_all()
    assert [(each.data["period_start"], each.data["used_usd"]) for each in told()] == [
        ("2026-03-01", "510.00"),
        ("2026-04-01", "600.00"),
    ]


@given(st.dates(date(2000, 1, 1), date(2100, 1, 1)), st.sampled_from(Period.values))
def test_periods_hold_their_day_and_follow_one_another(day, period):
    start, end = span(period, day)
    assert start <= day <= end
    assert span(period, end + timedelta(days=1))[0] == end + timedelta(days=1)
    lengths = {"week": [7], "month": range(28, 32), "quarter": range(90, 93), "year": [365, 366]}
    assert (end - start).days + 1 in lengths[period]
    assert start.weekday() == 0 if period == "week" else start.day == 1
    assert period != "quarter" or start.month in (1, 4, 7, 10)


def test_each_period_counts_its_own_days(org):
    for day, usd in [("2025-12-31", 1000), ("2026-01-01", 100), ("2026-03-29", 10), ("2026-03-30", 1)]:
        spend(org.engineer, org.ranking, usd, start=at(f"{day}T12:00"))
    used = {period: standing_of(make_budget(team=org.search, period=period)).used_usd for period in Period}
    assert used == {"week": 1, "month": 11, "quarter": 111, "year": 111}


def test_a_running_job_counts_as_it_runs(org, clock):
    make_budget(team=org.search)
    make_attempt(make_job(org.engineer, org.ranking), timezone.now(), usd_per_hour="600")
    for expected in ([], [(50, "500.00")]):
        clock.shift(timedelta(minutes=25))
        ledger.post_due()
        check_all()
        assert crossings() == expected


def test_a_users_budget_counts_that_user_across_teams_and_nobody_else(org):
    Membership.objects.create(user=org.engineer, team=org.vision)
    budget = make_budget(user=org.engineer)
    spend(org.engineer, org.ranking, 300)
    spend(org.engineer, org.detection, 150)
    spend(org.teammate, org.ranking, 5000)
    spend(None, org.ranking, 5000)
    check_all()
    assert (standing_of(budget).used_usd, told()) == (450, [])

    spend(org.engineer, None, 50)
    check_all()
    assert crossings() == [(50, "500.00")]
    # Neither lead may see all of these jobs.
    assert readers(told()[0]) == {"eng1", "admin1"}


def test_an_alert_names_and_links_the_jobs_that_spend_most(org):
    make_budget(team=org.search)
    jobs = [spend(org.engineer, org.ranking, usd, f"run-{usd}") for usd in (10, 400, 20, 30, 40, 50)]
    spend(org.other_engineer, org.detection, 999, "not-ours")
    check_all()
    [message] = told()
    assert message.title == "The monthly budget of team search has reached 50%"
    assert message.links[0] == [f"run-400 (job {jobs[1].pk}, eng1): $400.00", f"/jobs/{jobs[1].pk}/"]
    assert [job["name"] for job in message.data["top_jobs"]] == [f"run-{n}" for n in (400, 50, 40, 30, 20)]
    assert readers(message) == {"lead1", "eng1"}


def test_the_forecast_alerts_once_with_the_day_the_budget_runs_out(org, clock):
    budget = make_budget(team=org.search)
    clock.move_to(at("2026-03-03T00:00"))
    for day in (1, 2):
        spend(org.engineer, org.ranking, 30, start=at(f"2026-03-0{day}T10:00"))
    check_all()
    assert (standing_of(budget).forecast_usd, told(Event.FORECAST)) == (930, [])

    for _ in range(2):
        spend(org.engineer, org.ranking, 140)
        check_all()
    [message] = told(Event.FORECAST)
    assert (message.data["forecast_usd"], message.data["runs_out_on"]) == ("3100.00", "2026-03-11")


def test_a_higher_amount_arms_again_only_the_thresholds_that_are_no_longer_reached(org):
    make_budget(team=org.search)
    spend(org.engineer, org.ranking, 910)
    check_all()
    Budget.objects.update(usd=1500)
    check_all()
    assert len(told()) == 2
    spend(org.engineer, org.ranking, 440)
    check_all()
    assert crossings() == [(50, "910.00"), (90, "910.00"), (90, "1350.00")]


def test_spend_that_dips_and_returns_does_not_alert_again(org):
    make_budget(team=org.search)
    job = spend(org.engineer, org.ranking, 510)
    for rate in (510, 400, 520):
        revise(job, usd_per_hour=rate)
        ledger.post_due()
        check_all()
    assert crossings() == [(50, "510.00")]


def test_on_team_the_alert_arrives_by_email_and_no_webhook_is_sent(org, mail_server, receiver):
    Channel.objects.create(kind="webhook", url=receiver.url, secret=SECRET)
    make_budget(team=org.search)
    job = spend(org.engineer, org.ranking, 510)
    check_all()
    deliver()
    assert sorted(mail["To"] for mail in mail_server.messages) == ["eng1@example.com", "lead1@example.com"]
    mail = mail_server.messages[0]
    assert mail["Subject"] == "[gpuplatform] The monthly budget of team search has reached 50%"
    assert "$510.00 of $1,000.00" in mail.get_content()
    assert f"{settings.PUBLIC_URL}/jobs/{job.pk}/" in mail.get_content()
    assert receiver.requests == []


def test_on_scale_the_webhook_gets_the_documented_payload(org, receiver):
    change_tier("scale", None)
    Channel.objects.create(kind="webhook", url=receiver.url, secret=SECRET)
    budget = make_budget(team=org.search)
    job = spend(org.engineer, org.ranking, 510)
    check_all()
    deliver()
    site = settings.PUBLIC_URL
    assert [request.verified() for request in receiver.requests] == [
        {
            "type": "budget.threshold_reached",
            "version": 1,
            "timestamp": "2026-03-31T20:00:00Z",
            "data": {
                "message": "The monthly budget of team search has reached 50%",
                "threshold": 50,
                "budget": {"id": budget.pk, "team": "search", "user": None, "usd": "1000.00"}
                | {"cost_owner": None, "organisation": False}
                | {"period": "month", "action": "alert", "url": f"{site}/costs/budgets/{budget.pk}/"},
                "period_start": "2026-03-01",
                "period_end": "2026-03-31",
                "timezone": "UTC",
                "used_usd": "510.00",
                "assumed_usd": "0.00",
                "forecast_usd": "595.00",
                "runs_out_on": None,
                "top_jobs": [
                    {"id": job.pk, "name": "train", "user": "eng1", "state": "succeeded", "usd": "510.00"}
                    | {"url": f"{site}/jobs/{job.pk}/"}
                ],
            },
        }
    ]


def test_a_quiet_round_costs_the_same_queries_for_any_number_of_budgets(org, django_assert_max_num_queries):
    for owner in (org.ranking, org.detection):
        spend(org.engineer, owner, 600)
    for period in Period:
        for user in (org.engineer, org.teammate, org.lead, org.other_engineer):
            make_budget(user=user, period=period)
        for team in (org.search, org.vision):
            make_budget(team=team, period=period)
    check_all()
    with django_assert_max_num_queries(14):
        check_all()


def test_sample_budgets_fit_the_spend_and_send_nothing(org, mail_server, receiver):
    Channel.objects.create(kind="slack", url=receiver.url)
    spend(org.engineer, org.ranking, 6000)
    for _ in range(2):
        add_sample_budgets([org.search, org.vision])
    check_all()
    assert {budget.owner: budget.usd for budget in Budget.objects.with_owners()} == {
        "the organisation": Decimal(2_700_000),
        "team search": Decimal(8800),
        "team vision": Decimal(100),
        "cost owner search/ranking": Decimal(7700),
    }
    assert told()
    assert not Delivery.objects.exists()
