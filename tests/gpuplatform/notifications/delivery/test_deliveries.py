import threading
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest
import time_machine
from django.db import connection, transaction
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st
from standardwebhooks import WebhookVerificationError

from gpuplatform.accounts.changes.tier import change_tier
from gpuplatform.notifications import tasks
from gpuplatform.notifications.addresses import new_secret
from gpuplatform.notifications.delivery import deliveries, threads
from gpuplatform.notifications.delivery.retries import RETRY_WINDOW, next_try, read_retry_after
from gpuplatform.notifications.delivery.senders import http
from gpuplatform.notifications.models import Channel, Delivery, Notification
from tests.gpuplatform.notifications.support import make_webhook, tell
from tests.support.receivers import DRIP, HANG, Receiver, deliver
from tests.support.stack import free_port, wait_until

NOW = datetime(2026, 3, 10, 12, tzinfo=UTC)


@pytest.fixture
def clock():
    with time_machine.travel(NOW, tick=False) as traveller:
        yield traveller


def deliver_after(clock, seconds):
    clock.shift(timedelta(seconds=seconds))
    deliver()


def test_the_standards_library_verifies_a_delivery_and_only_with_its_secret(db, receiver):
    make_webhook(receiver.url)
    tell(title="Büdget “½”")
    deliver()
    deliver()
    [request] = receiver.requests
    assert request.verified()["data"]["message"] == "Büdget “½”"
    with pytest.raises(WebhookVerificationError):
        request.verified(new_secret())


def test_a_500_is_tried_again_after_10_and_20_seconds_under_one_id(db, receiver, clock):
    make_webhook(receiver.url)
    receiver.answers = [500, 500]
    tell()
    counts = []
    for seconds in (0, 7, 3, 15, 5, 3600):
        deliver_after(clock, seconds)
        counts.append(len(receiver.requests))
    assert counts == [1, 1, 2, 2, 3, 3]
    assert len({(request.headers["webhook-id"], request.body) for request in receiver.requests}) == 1
    assert len({request.headers["webhook-timestamp"] for request in receiver.requests}) == 3
    assert [each.status for each in Delivery.objects.get(state="delivered").tries.all()] == [500, 500, 200]


def test_messages_that_fail_together_are_not_tried_again_together(db, receiver, clock):
    make_webhook(receiver.url)
    receiver.answers = [500] * 5
    for _ in range(5):
        tell()
    deliver()
    pauses = {(delivery.due_at - NOW).total_seconds() for delivery in Delivery.objects.all()}
    assert len(pauses) > 1
    assert 8 <= min(pauses) <= max(pauses) <= 10


def test_a_receiver_that_was_down_gets_the_alert_later(db, receiver, clock):
    port = free_port()
    make_webhook(f"http://127.0.0.1:{port}/token-in-path")
    tell()
    deliver()
    assert Delivery.objects.get().detail.startswith("Could not connect")
    with Receiver(port=port) as back:
        deliver_after(clock, 10)
        assert back.requests[0].verified()


@pytest.mark.parametrize("slowness", [HANG, DRIP])
def test_a_slow_receiver_is_cut_off_and_gets_the_alert_later(db, receiver, clock, monkeypatch, slowness):
    make_webhook(receiver.url)
    receiver.answers = [slowness]
    tell()
    with monkeypatch.context() as patch:
        patch.setattr(http, "DEADLINE_SECONDS", 1)
        deliver()
    assert Delivery.objects.get(state="pending").detail == "No answer within 1 seconds."
    wait_until(lambda: receiver.requests)
    deliver_after(clock, 10)
    assert Delivery.objects.get().state == "delivered"


def test_twenty_slow_receivers_hold_no_worker_and_no_connection(transactional_db, receiver, monkeypatch):
    monkeypatch.setattr(http, "DEADLINE_SECONDS", 600)
    monkeypatch.setattr(deliveries, "LEASE", timedelta(minutes=20))
    before = set(threading.enumerate())
    with Receiver(*[HANG] * 20) as slow:
        for number in range(20):
            make_webhook(f"{slow.url}/{number}")
        make_webhook(receiver.url)
        tell()
        tell()
        tasks.send_due()
        wait_until(lambda: len(slow.requests) == 20 and len(receiver.requests) == 2)
        assert threads.start_due() == []
        with connection.cursor() as cursor:
            others = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND usename IS NOT NULL"
            wait_until(lambda: cursor.execute(others).rowcount == 1, "the senders to hold no connection")
        slow.release.set()
        wait_until(lambda: Delivery.objects.filter(state="delivered").count() == 42)
        assert len(slow.requests) == 40
    wait_until(lambda: set(threading.enumerate()) <= before)


@pytest.mark.parametrize("header", ["120", "Tue, 10 Mar 2026 12:02:00 GMT"])
def test_retry_after_holds_that_receivers_messages(db, receiver, clock, header):
    make_webhook(receiver.url)
    receiver.answers = [(429, {"Retry-After": header})]
    tell()
    tell()
    deliver()
    deliver_after(clock, 119)
    assert len(receiver.requests) == 1
    deliver_after(clock, 1)
    assert Delivery.objects.filter(state="delivered").count() == 2


@given(st.text() | st.integers().map(str) | st.from_regex(r"Tue, \d+ Mar \d+ \d+:\d+ [+-]\d+"))
def test_any_retry_after_means_a_pause_of_at_most_a_day(header):
    assert timedelta(0) <= (read_retry_after(header, NOW) or RETRY_WINDOW) <= RETRY_WINDOW


def test_pauses_double_up_to_an_hour_and_end_after_a_day():
    tries = [NOW]
    while due := next_try(len(tries), NOW, tries[-1], None):
        tries.append(due)
    pauses = [(later - earlier).total_seconds() for earlier, later in pairwise(tries)]
    assert pauses[:11] == [10, 20, 40, 80, 160, 320, 640, 1280, 2560, 3600, 3600]
    assert (len(tries), tries[-1]) == (33, NOW + timedelta(days=1))


@pytest.mark.parametrize(("status", "tries"), [(500, 2), (410, 1)])
def test_it_fails_after_a_day_or_when_the_receiver_is_gone(db, receiver, clock, status, tries):
    make_webhook(receiver.url)
    receiver.answers = [status] * 3
    tell()
    for seconds in (0, 86_400, 86_400):
        deliver_after(clock, seconds)
    assert (Delivery.objects.get().state, len(receiver.requests)) == ("failed", tries)


def test_a_delivery_whose_worker_died_is_sent_when_its_lease_ends(db, receiver, clock):
    make_webhook(receiver.url)
    tell()
    [abandoned] = deliveries.claim()
    deliver_after(clock, 39)
    assert receiver.requests == []
    deliver_after(clock, 2)
    receiver.answers = [500]
    deliveries.record(abandoned, *deliveries.send(abandoned))  # it was not dead, only late
    assert Delivery.objects.get().state == "delivered"


def test_nothing_is_sent_for_a_transaction_that_rolls_back_or_a_key_told_before(db, receiver):
    make_webhook(receiver.url)
    with transaction.atomic():
        tell()
        transaction.set_rollback(True)
    assert [tell(key="once"), tell(key="once")] == [True, False]
    assert Delivery.objects.count() == 1


def test_lowering_the_tier_ends_retries_and_new_webhooks_but_not_slack(db, receiver, clock):
    make_webhook(receiver.url)
    receiver.answers = [500]
    tell()
    deliver()
    change_tier("team", None)
    Channel.objects.create(kind="slack", url=f"{receiver.url}/slack")
    tell()
    deliver_after(clock, 60)
    assert [request.path for request in receiver.requests] == ["/hook", "/hook/slack"]
    assert "Scale and Enterprise" in Delivery.objects.get(state="cancelled").detail


def test_a_channel_gets_only_its_team_and_its_events(org, receiver):
    make_webhook(f"{receiver.url}/all")
    make_webhook(f"{receiver.url}/search", team=org.search)
    make_webhook(f"{receiver.url}/vision", team=org.vision)
    make_webhook(f"{receiver.url}/paused", active=False)
    make_webhook(f"{receiver.url}/forecasts", events=["budget.forecast_exceeded"])
    tell(team=org.search)
    tell()
    deliver()
    assert sorted(request.path for request in receiver.requests) == ["/hook/all", "/hook/all", "/hook/search"]


def test_slack_gets_links_and_no_markup_of_a_users(org, receiver, settings):
    settings.PUBLIC_URL = "https://gpu.test"
    Channel.objects.create(kind="slack", url=receiver.url)
    tell(body="a & <!channel>", links=[("<!here>\nrun", "/jobs/7/")])
    tell(kind="job.failed")
    deliver()
    assert [request.json()["text"] for request in receiver.requests] == [
        "*<https://gpu.test/jobs/|Half is gone>*\na &amp; &lt;!channel&gt;\n"
        "• <https://gpu.test/jobs/7/|&lt;!here&gt; run>"
    ]


def test_email_is_tried_again_and_a_title_cannot_add_a_header(org, mail_server, clock):
    mail_server.refusals = ["451 Try later"]
    tell(org.engineer, title="run\r\nBcc: eng3@example.com")
    deliver()
    assert mail_server.messages == []
    deliver_after(clock, 10)
    [mail] = mail_server.messages
    assert (mail["Subject"], mail["Bcc"]) == ("[gpuplatform] run Bcc: eng3@example.com", None)
    assert Delivery.objects.get().message_id in mail["Message-ID"]


def test_messages_are_forgotten_with_the_tiers_records(org, mail_server, clock):
    tell(org.engineer, key="old")
    clock.shift(timedelta(days=2))
    tell(org.engineer, key="recent")
    clock.move_to(timezone.now() + timedelta(days=89))
    tasks.forget_old()
    assert [message.key for message in Notification.objects.all()] == ["recent"]


@pytest.mark.parametrize("queries_before", range(1, 5))
def test_a_clock_that_is_set_back_in_mid_round_delays_no_message(db, receiver, clock, queries_before):
    make_webhook(receiver.url)
    tell()
    queries = []

    def set_back_once(execute, *arguments):
        queries.append(arguments)
        if len(queries) == queries_before:
            clock.shift(timedelta(hours=-1))
        return execute(*arguments)

    with connection.execute_wrapper(set_back_once):
        deliveries.pull_back_times()
    deliveries.pull_back_times()
    deliver()
    assert len(receiver.requests) == 1
