from datetime import timedelta

import pytest
import time_machine
from django.db.models import Sum
from django.utils import timezone

from costs import ledger
from costs.models import Entry
from gpuplatform.accounts.models import AuditEvent
from gpuplatform.accounts.tokens import issue_token
from gpuplatform.core.problems import Refusal
from jobs import lifecycle
from jobs.backends.base import BackendError, Lookup, Presence
from jobs.lifecycle.abandoning import REOPENABLE_FOR
from jobs.logs import store
from jobs.states import STUCK_AFTER, State, StopReason, Stuck
from jobs.status_text import describe
from jobs.workers import reconcile
from tests.support.fake_backend import launched, work

HOUR = timedelta(hours=1)


@pytest.fixture
def clock():
    with time_machine.travel(timezone.now().replace(hour=1, microsecond=0), tick=False) as traveller:
        yield traveller


@pytest.fixture
def job(clock, org, backend):
    """It has run for an hour, at $3."""
    job = launched(org.engineer)
    backend.of(job).start()
    clock.shift(HOUR)
    work(job)
    return job


@pytest.fixture
def forgotten(job, backend, clock, monkeypatch):
    """The backend's own record of the job, which it has left out of its answers for two hours."""
    remote = backend.jobs.pop(job.remote_name)
    monkeypatch.setattr(backend, "logs", lambda ref, cursor, follow: (batch for batch in ()))
    clock.shift(2 * HOUR)
    work(job)
    return remote


def told(user):
    return [
        item.notification.title for item in user.inbox.filter(notification__kind="job.stuck").order_by("id")
    ]


def billed(job):
    ledger.post([job.pk])
    return Entry.objects.filter(job=job).aggregate(usd=Sum("usd"))["usd"]


def test_a_forgotten_job_is_told_of_once_and_never_ended(job, forgotten, org, clock):
    clock.shift(HOUR)
    work(job)
    assert (job.state, job.stuck, billed(job)) == (State.RUNNING, Stuck.FORGOTTEN, 12)
    assert (told(org.admin), told(org.engineer), told(org.lead)) == (["train is stuck"],) * 2 + ([],)


def test_an_outage_is_one_message_to_admins_and_passes_by_itself(job, org, backend, clock):
    other = launched(org.engineer)
    backend.fault = BackendError()
    clock.shift(STUCK_AFTER)
    work(job)
    assert not job.stuck
    for _ in range(2):
        clock.shift(HOUR)
        work(job, other)
    assert (job.stuck, other.stuck) == (Stuck.UNANSWERED, Stuck.UNANSWERED)
    assert (told(org.admin), told(org.engineer)) == (["2 jobs are stuck"], [])
    backend.fault = None
    work(job)
    assert (job.state, job.stuck) == (State.RUNNING, "")


def test_answers_that_make_no_sense_count_as_an_outage(job, backend, clock):
    backend.fault = KeyError("jobs")
    clock.shift(HOUR)
    reconcile.poll(job.backend)
    job.refresh_from_db()
    assert job.stuck == Stuck.UNANSWERED


def test_a_server_that_comes_and_goes_does_not_repeat_the_message(job, forgotten, org, backend, clock):
    for backend.fault in (BackendError(), None):
        clock.shift(HOUR)
        work(job)
    assert (job.stuck, len(told(org.admin))) == (Stuck.FORGOTTEN, 1)


def test_our_own_time_off_makes_no_job_stuck(job, org, clock):
    clock.shift(24 * HOUR)
    work(job)
    assert (job.stuck, told(org.admin)) == ("", [])


def test_an_unconfirmed_launch_is_told_of_and_can_be_abandoned(clock, org, backend, monkeypatch):
    def find(refs):
        return {ref.name: Lookup(Presence.UNCLEAR if backend.launches else Presence.ABSENT) for ref in refs}

    monkeypatch.setattr(backend, "find", find)
    job = launched(org.engineer)
    clock.shift(HOUR)
    work(job)
    assert (job.stuck, told(org.engineer)) == (Stuck.UNCONFIRMED, ["train is stuck"])
    lifecycle.abandon(job, org.admin, "Not in the queue")
    work(job)
    assert (job.state, len(backend.launches), reconcile.at_backends().count()) == (State.FAILED, 1, 0)


def test_a_job_stuck_stopping_is_abandoned_only_after_a_stop_and_for_good(
    job, org, backend, clock, monkeypatch
):
    monkeypatch.setattr(backend, "stop", lambda ref: None)
    backend.of(job).state = State.STOPPING
    work(job)
    assert not job.stuck
    clock.shift(HOUR)
    work(job)
    assert (job.stuck, told(org.admin)) == (Stuck.STOPPING, ["train is stuck"])
    with pytest.raises(Refusal, match="Stop the job first"):
        lifecycle.abandon(job, org.admin, "Gone")
    lifecycle.request_stop(job, StopReason.USER, by=org.admin)
    lifecycle.abandon(job, org.admin, "Gone")
    clock.shift(HOUR)
    work(job)
    assert (job.state, billed(job)) == (State.FAILED, 6)


def test_abandoning_takes_back_the_cost_since_the_last_news_and_is_audited(job, forgotten, org):
    assert billed(job) == 9
    lifecycle.abandon(job, org.admin, "The console shows no machines.")
    assert (job.state, job.stuck, billed(job), job.attempts.get().estimated) == (State.FAILED, "", 3, True)
    assert describe(job) == f"Abandoned by {org.admin}, as it was stuck: The console shows no machines."
    event = AuditEvent.objects.get(action="job.abandon")
    assert (event.actor, event.detail["reason"]) == (org.admin, "The console shows no machines.")


def test_a_job_abandoned_by_mistake_comes_back_with_all_its_cost(job, forgotten, org, backend, clock):
    lifecycle.abandon(job, org.admin, "A mistake")
    work(job)
    assert (billed(job), store.is_complete(job)) == (3, True)
    backend.jobs[job.remote_name] = forgotten
    clock.shift(HOUR)
    work(job)
    assert (job.state, job.ended_at, billed(job), job.log.complete) == (State.RUNNING, None, 12, False)
    forgotten.end()
    work(job)
    assert (job.state, job.attempts.get().estimated) == (State.SUCCEEDED, False)
    assert org.engineer.inbox.latest("id").notification.title == "train succeeded"


def test_one_that_ended_meanwhile_gets_its_true_end(job, forgotten, org, backend):
    lifecycle.abandon(job, org.admin, "A mistake")
    forgotten.end(at=timezone.now() - HOUR)
    backend.jobs[job.remote_name] = forgotten
    work(job)
    assert (job.state, billed(job), reconcile.at_backends().count()) == (State.SUCCEEDED, 6, 0)


def test_an_abandoned_job_is_not_sought_for_ever(job, forgotten, org, clock):
    lifecycle.abandon(job, org.admin, "Gone")
    assert reconcile.at_backends().get() == job
    clock.shift(REOPENABLE_FOR)
    assert not reconcile.at_backends().exists()


def test_the_api_lists_stuck_jobs_and_abandons_no_other(job, forgotten, org, client):
    healthy = launched(org.engineer)
    client.defaults["HTTP_AUTHORIZATION"] = f"Bearer {issue_token(org.admin, 'test')}"

    def abandon(job, reason):
        return client.post(f"/api/v1/jobs/{job.pk}/abandon/", {"reason": reason}, "application/json")

    listed = client.get("/api/v1/jobs/?state=stuck").json()["results"]
    assert [(row["id"], row["stuck"]) for row in listed] == [(job.pk, "forgotten")]
    assert (abandon(healthy, "Gone").status_code, abandon(job, " ").status_code) == (409, 400)
    assert abandon(job, "Gone").json()["state"] == "failed"
    assert abandon(job, "Gone").status_code == 409
