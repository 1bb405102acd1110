from datetime import timedelta

import pytest
from django.utils import timezone

from gpuplatform.accounts.models import AuditEvent
from gpuplatform.notifications.models import Channel, Notification
from jobs import lifecycle
from jobs.backends.base import Observation
from jobs.models import Job, Origin
from jobs.states import State
from tests.gpuplatform.notifications.support import make_webhook
from tests.support.organisation import api_as, make_job
from tests.support.receivers import deliver

ENDS = ["job.succeeded", "job.failed", "job.cancelled"]
SECRET = "hf_a8Kq2mZx91Lw"
SPEC = f"run: train\nsecrets: {{HF_TOKEN: {SECRET}}}"


def end(job, state, **more):
    lifecycle.apply_observation(job.pk, Observation(state, **more), timezone.now())


def cancel(user, job, **body):
    return api_as(user).post(f"/api/v1/jobs/{job.pk}/cancel/", body, format="json")


@pytest.mark.parametrize("state", [State.SUCCEEDED, State.FAILED, State.CANCELLED])
def test_an_end_reaches_only_the_channels_of_its_team_that_asked(org, receiver, state):
    make_webhook(f"{receiver.url}/all", events=ENDS)
    make_webhook(f"{receiver.url}/search", events=[f"job.{state}"], team=org.search)
    make_webhook(f"{receiver.url}/vision", events=ENDS, team=org.vision)
    make_webhook(f"{receiver.url}/default")
    Channel.objects.create(kind="slack", url=f"{receiver.url}/default-slack")
    job = make_job(org.engineer, org.ranking)
    end(job, state)
    deliver()
    assert sorted(request.path for request in receiver.requests) == ["/hook/all", "/hook/search"]
    event = receiver.requests[0].verified()
    told = event["data"]["job"]
    assert event["type"] == f"job.{state}"
    assert (told["id"], told["state"], told["user"], told["team"]) == (job.pk, state, "eng1", "search")


def test_a_job_that_its_owner_stops_is_news_only_to_a_channel(org, receiver):
    cancel(org.engineer, make_job(org.engineer, org.ranking, State.QUEUED))
    assert not Notification.objects.exists()
    make_webhook(receiver.url, events=ENDS)
    cancel(org.engineer, make_job(org.engineer, org.ranking, State.QUEUED))
    deliver()
    assert [request.json()["data"]["reason"] for request in receiver.requests] == ["Stopped by eng1."]
    assert not org.engineer.inbox.exists()


def test_history_and_samples_are_no_news(org, receiver):
    make_webhook(receiver.url, events=ENDS)
    now = timezone.now()
    long_ago = now - timedelta(hours=2)
    for name, ended_at in (("old", long_ago), ("short", now)):
        job = Job(name=name, origin=Origin.DISCOVERED, created_at=long_ago)
        lifecycle.record_discovered(job, Observation(State.SUCCEEDED, ended_at=ended_at), now)
    followed = make_job(None, None, name="seen late", origin=Origin.DISCOVERED, observed_at=long_ago)
    end(followed, State.FAILED, ended_at=long_ago)
    cancel(org.admin, make_job(org.engineer, org.ranking, origin=Origin.SAMPLE))
    deliver()
    assert sorted(request.json()["data"]["job"]["name"] for request in receiver.requests) == [
        "seen late",
        "short",
    ]


@pytest.mark.parametrize("origin", [Origin.SUBMITTED, Origin.DISCOVERED])
def test_a_stop_carries_its_reason_as_text_and_without_secrets(org, client, receiver, mail_server, origin):
    make_webhook(f"{receiver.url}/json", events=ENDS)
    Channel.objects.create(kind="slack", url=f"{receiver.url}/slack", events=ENDS)
    job = make_job(org.engineer, org.ranking, origin=origin, spec_text=SPEC)
    sentence = "Stopped by lead1, who wrote: “<!channel> It prints <hidden> & more”"
    stopping = cancel(org.lead, job, reason=f"<!channel>\r\nIt prints {SECRET} & more").json()
    assert stopping["reason"] == f"{sentence} Waiting for its machines to be released."
    end(job, State.CANCELLED)
    deliver()

    client.force_login(org.engineer)
    escaped = "“&lt;!channel&gt; It prints &lt;hidden&gt; &amp; more”"
    assert escaped in client.get(job.get_absolute_url()).text
    assert escaped in client.get("/inbox/").text
    [mail] = mail_server.messages
    assert mail.get_content_type() == "text/plain"
    assert sentence in mail.get_content()
    sent = {request.path: request.json() for request in receiver.requests}
    assert sent["/hook/json"]["data"]["reason"] == sentence
    assert sent["/hook/slack"]["text"].endswith(f"{escaped}\nJob {job.pk}, user eng1, team search")
    assert SECRET not in f"{sent} {list(AuditEvent.objects.values())}"


@pytest.mark.parametrize("reason", ["x" * 501, "a\0b"])
def test_a_bad_reason_stops_nothing(org, client, reason):
    job = make_job(org.engineer, org.ranking)
    refused = cancel(org.lead, job, reason=reason)
    assert refused.status_code == 400
    assert "reason" in refused.text
    client.force_login(org.lead)
    assert "It was not stopped" in client.post(f"/jobs/{job.pk}/stop/", {"reason": reason}, follow=True).text
    assert Job.objects.get().state == State.RUNNING
