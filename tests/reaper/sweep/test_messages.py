"""No disk is deleted on a warning that reached nobody."""

import pytest
import time_machine

from gpuplatform.notifications.models import Channel, Delivery, InboxItem
from jobs.models import Kind
from reaper.models import Watch
from tests.gpuplatform.notifications.support import make_webhook
from tests.support.gpus import at, gpu_job, is_stopped, sweep_at, told, watch_of
from tests.support.receivers import deliver


@pytest.fixture
def cluster(org):
    job = gpu_job(org, 0, kind=Kind.CLUSTER, minutes=300)
    sweep_at(90)
    return job


def read(client, user, kind, minute):
    item = InboxItem.objects.filter(user=user, notification__kind=kind).latest("pk")
    with time_machine.travel(at(minute), tick=False):
        client.force_login(user)
        client.post(f"/inbox/{item.pk}/read/")
    item.refresh_from_db()
    assert item.read_at == at(minute)


def test_a_webhook_that_asks_is_told_of_its_teams_warning_and_stop(org, receiver):
    events = ["reaper.warned", "reaper.stopped"]
    make_webhook(receiver.url, events=events, team=org.search)
    make_webhook(receiver.url, events=events, team=org.vision)
    job = gpu_job(org, 0, minutes=300)
    sweep_at(90, 105)
    with time_machine.travel(at(106)):
        deliver()
    warned, stopped = (request.json() for request in receiver.requests)
    assert [warned["type"], stopped["type"]] == events
    assert warned["data"]["stop_at"] == f"{at(105):%Y-%m-%dT%H:%M:%SZ}"
    assert (stopped["data"]["job"]["id"], stopped["data"]["job"]["stop_reason"]) == (job.pk, "idle")


def test_a_cluster_stays_and_its_leads_are_told_until_its_owner_reads_the_warning(org, cluster, client):
    [warning] = told(org.engineer, "reaper.warned")
    assert "the files on its disk will be deleted" in warning.body
    sweep_at(105, 106)
    read(client, org.lead, "reaper.unseen", 110)
    sweep_at(199)
    assert (is_stopped(cluster), watch_of(cluster).exemption) == (False, "unseen")
    assert len(told(org.lead, "reaper.unseen")) == 1

    read(client, org.engineer, "reaper.warned", 200)
    sweep_at(201, 214)
    assert (is_stopped(cluster), watch_of(cluster).stop_at, watch_of(cluster).exemption) == (
        False,
        at(215),
        "",
    )
    sweep_at(215)
    assert is_stopped(cluster)


@pytest.mark.parametrize(
    ("way", "state", "stopped"),
    [
        ("email", "delivered", True),
        ("slack", "delivered", True),
        ("webhook", "delivered", False),
        ("email", "pending", False),
        ("slack", "failed", False),
    ],
)
def test_a_warning_counts_once_it_is_delivered_to_a_person(org, cluster, way, state, stopped):
    [warning] = told(org.engineer, "reaper.warned")
    to = {"user": org.engineer} if way == "email" else {"channel": Channel.objects.create(kind=way, url="")}
    delivery = Delivery.objects.create(notification=warning, state=state, **to)
    delivery.tries.create(at=at(90), milliseconds=1, detail="")
    sweep_at(105)
    assert is_stopped(cluster) == stopped
    assert bool(told(org.lead, "reaper.unseen")) != stopped


def test_having_seen_an_earlier_warning_does_not_count_for_the_next(org, client):
    job = gpu_job(org, lambda m: 90 if m == 100 else 0, kind=Kind.CLUSTER, minutes=300)
    sweep_at(90)
    read(client, org.engineer, "reaper.warned", 91)
    sweep_at(92, 101, 160, 200)
    assert (watch_of(job).warned_at, is_stopped(job)) == (at(160), False)


def test_a_stored_warning_that_cannot_be_followed_is_given_again(org, cluster):
    Watch.objects.update(warning=None)
    sweep_at(105)
    assert (watch_of(cluster).stop_at, is_stopped(cluster)) == (at(120), False)
    assert len(told(org.engineer, "reaper.warned")) == 2
