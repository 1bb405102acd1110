import re
import threading
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from html import unescape

import pytest
import time_machine
from django.db import connection

from costs import ledger, tasks
from costs.budgets.models import Budget
from costs.digest import sending
from gpuplatform.notifications.models import Channel, Delivery, Notification
from jobs.models import Kind
from jobs.states import State
from reaper import waste
from tests.costs.support import at, billed, set_zone
from tests.support.gpus import gpu_job
from tests.support.organisation import make_organisation
from tests.support.receivers import deliver

MONDAY = "2026-03-16T08:00"


@pytest.fixture(autouse=True)
def clock():
    with time_machine.travel(at(MONDAY), tick=False) as traveller:
        yield traveller


def a_month_of_work(org):
    """$120 a day. In the last week, also a spike, a failure, a hang, an idle cluster and unpriced hours."""
    billed(org.engineer, org.ranking, "2026-02-09T00:00", 35 * 24, "5.00", name="pretrain")
    billed(org.teammate, org.ranking, "2026-03-11T06:00", 10, "98.32", name="sweep-lr", gpus=8)
    billed(org.engineer, org.ranking, "2026-03-12T06:00", 2, "24.00", State.FAILED, name="<b>finetune</b>")
    billed(org.engineer, org.ranking, "2026-03-13T06:00", 4, None, name="eval")
    billed(org.other_engineer, org.detection, "2026-03-12T06:00", 1, "7.00", State.FAILED, name="detector")
    ended = {"state": State.SUCCEEDED, "attempt": {"hours": 3}}
    gpu_job(org, 0, 0, name="notebook", kind=Kind.CLUSTER, **ended)
    gpu_job(org, 100, name="allreduce", power=15, **ended)
    gpu_job(org, 90, name="busy", **ended)
    ledger.post_due()
    waste.tally()
    Budget.objects.create(team=org.search, usd=Decimal(4000))


def digests(user):
    return list(user.inbox.order_by("pk").values_list("notification__title", flat=True))


def test_its_figures_are_those_of_the_spend_page(org, client, mail_server):
    a_month_of_work(org)
    Channel.objects.create(kind="slack", url="https://hooks.example.com/gpu")
    tasks.send_digests()
    assert not Delivery.objects.exclude(channel=None)
    deliver()
    [mail] = [mail for mail in mail_server.messages if mail["To"] == org.lead.email]
    text = mail.get_content()

    client.force_login(org.lead)
    page = client.get(re.search(r"Open it: \S*?(/costs/\S+)", text)[1])
    assert '<strong id="total">$1,907.20</strong>' in page.text
    assert (page.context["earlier_total"].usd, page.context["change"]) == (840, 127)
    assert mail["Subject"] == "[gpuplatform] Team search spent $1,907.20 from 9 Mar to 15 Mar"
    assert "cost $1,907.20, up 127% from $840.00 the week before. The cost leaves out 4.00" in text
    used = re.search(r"(\$[\d,.]+) \(\d+%\) is used since 1 Mar", text)[1]
    assert used in client.get(Budget.objects.get().get_absolute_url()).text

    [_, days, jobs] = Notification.objects.get(team=org.search).sections
    [day] = days["items"]
    assert day["label"] == "Wednesday 11 Mar"
    assert day["text"] == (
        "Jobs cost $1,103.20, against $120.00 on a usual day. The costliest was sweep-lr, at $983.20."
    )
    assert '<strong id="total">$1,103.20</strong>' in client.get(day["path"]).text
    listed = [(item["label"].split()[0], item["text"].split()[0]) for item in jobs["items"]]
    assert listed == [("<b>finetune</b>", "$48.00"), ("notebook", "$18.00"), ("allreduce", "$9.00")]
    for item, advice in zip(jobs["items"], ["Read its log", "--down", "probably hung"], strict=True):
        assert advice in item["text"]
        assert item["text"] in text
    idle_panel = client.get(unescape(page.context["panels"][0])).text
    assert all(usd in idle_panel for usd in ("$18.00", "$9.00"))
    assert "detector" not in text
    assert "&lt;b&gt;finetune" in client.get("/inbox/").text


def test_only_five_jobs_are_named_and_an_unknown_price_is_not_zero(org):
    for number in range(1, 8):
        billed(org.engineer, org.ranking, "2026-03-12T06:00", number, state=State.FAILED, name=f"try{number}")
    billed(org.other_engineer, org.detection, "2026-03-12T06:00", 5, None, State.FAILED)
    sending.send_due()
    [jobs] = Notification.objects.get(team=org.search).sections
    assert [item["label"].split()[0] for item in jobs["items"]] == ["try7", "try6", "try5", "try4", "try3"]
    unpriced = Notification.objects.get(team=org.vision)
    assert "spent an unknown amount" in unpriced.title
    assert unpriced.sections[0]["items"][0]["text"].startswith("An unknown amount went")


def test_it_has_the_budgets_of_the_team_and_of_its_cost_owners(org):
    billed(org.engineer, org.ranking, "2026-03-12T06:00", 10)
    Budget.objects.create(team=org.search, period="week", usd=Decimal(40))
    for owner in (org.ranking, org.detection):
        Budget.objects.create(cost_owner=owner, usd=Decimal(300))
    sending.send_due()
    of_team, of_owner = Notification.objects.get().sections[0]["items"]
    assert of_team["text"].startswith("Last week's jobs cost 75% of it. Now $0.00 (0%) is used since 16 Mar.")
    assert of_owner["label"] == "Monthly budget of $300.00 for search/ranking"
    assert of_owner["text"].startswith("$30.00 (10%) is used since 1 Mar.")


def test_it_goes_out_each_monday_morning_and_once_after_an_outage(org, clock, mail_server):
    set_zone("America/Los_Angeles")
    clock.move_to(at("2026-05-01T00:00"))
    billed(org.engineer, org.ranking, "2026-03-01T00:00", 60 * 24, "1.00")

    def weeks_after(*moments):
        for moment in moments:
            clock.move_to(at(moment))
            tasks.send_digests()
            deliver()
        return [mail["Subject"].partition(" from ")[2] for mail in mail_server.messages]

    assert weeks_after("2026-03-16T14:55") == ["2 Mar to 8 Mar"]
    assert weeks_after("2026-03-16T15:00", "2026-03-16T15:05") == ["2 Mar to 8 Mar", "9 Mar to 15 Mar"]
    mail_server.messages.clear()
    assert weeks_after("2026-04-15T12:00") == []
    assert weeks_after("2026-04-15T12:05", "2026-04-15T12:10") == ["6 Apr to 12 Apr"]


def test_two_senders_at_once_send_one(transactional_db, mail_server, monkeypatch):
    org = make_organisation()
    billed(org.engineer, org.ranking, "2026-03-12T06:00", 1)
    both_have_looked, compose = threading.Barrier(2, timeout=60), sending.compose
    monkeypatch.setattr(sending, "compose", lambda *args: (both_have_looked.wait(), compose(*args))[1])

    def send(_):
        try:
            sending.send_due()
        finally:
            connection.close()

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(send, range(2)))
    deliver()
    assert [mail["To"] for mail in mail_server.messages] == [org.lead.email]


def test_only_leads_who_want_it_get_it_and_only_of_a_team_that_spends(org, client, mail_server):
    org.teammate.memberships.update(is_lead=True)
    client.force_login(org.teammate)
    client.post("/inbox/email/", {"topics": ["budgets"]})
    billed(org.engineer, org.ranking, "2026-03-12T06:00", 1)
    sending.send_due()
    deliver()
    assert [mail["To"] for mail in mail_server.messages] == [org.lead.email]
    assert digests(org.lead) == ["Team search spent $3.00 from 9 Mar to 15 Mar"]
    assert not any(map(digests, [org.teammate, org.engineer, org.other_lead, org.admin]))
