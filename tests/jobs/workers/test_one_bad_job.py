import errno
from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from jobs.models import Job
from jobs.policy.builtin.priority import PriorityPolicy
from jobs.states import State
from jobs.status_text import describe
from jobs.submit import submit
from jobs.workers import dispatch
from tests.support.fake_backend import spec_text, work
from tests.support.kueue import add_clusters, refusal, task
from tests.support.organisation import api_as

SECRET = "very" + "-secret"  # In two parts, as a traceback quotes source lines.


def fail(*args, **kwargs):
    raise KeyError(SECRET)


@pytest.fixture
def break_policy(monkeypatch):
    """From the call on, a policy raises for jobs named bad."""
    apply = PriorityPolicy.apply

    def apply_or_fail(self, plan, submission):
        return fail() if plan.spec.name == "bad" else apply(self, plan, submission)

    return lambda: monkeypatch.setattr(PriorityPolicy, "apply", apply_or_fail)


def test_a_policy_that_raises_holds_only_its_jobs_until_it_is_mended(
    org, backend, settings, break_policy, monkeypatch, caplog
):
    settings.SKYPILOT_API_SERVER_ENDPOINT = "http://127.0.0.1:1"
    add_clusters()
    *bad, good = [submit(spec_text(name=name), org.engineer) for name in ["bad"] * 4 + ["good"]]
    break_policy()
    work()
    work(good, *bad)
    assert (good.state, {job.state for job in bad}) == (State.PROVISIONING, {State.QUEUED})
    assert "priority policy failed with an internal error (KeyError)" in describe(bad[0])
    assert "in apply_or_fail" in caplog.text
    assert SECRET not in caplog.text + describe(bad[0])

    monkeypatch.undo()
    with time_machine.travel(timezone.now() + timedelta(seconds=31)):
        work(bad[0])
    assert bad[0].state == State.PROVISIONING


def test_a_policy_that_raises_admits_nothing_and_is_named(org, break_policy):
    break_policy()
    reply = api_as(org.engineer).post("/api/v1/jobs/", {"spec": spec_text(name="bad")})
    assert [error["code"] for error in reply.json()["errors"]] == ["policy_error"]
    assert not Job.objects.exists()
    assert "priority policy failed" in refusal(task(name="bad"))


@pytest.mark.parametrize(("step", "state"), [("review", State.QUEUED), ("build_task", State.FAILED)])
def test_a_fault_in_a_launch_frees_the_jobs_place_and_says_so(org, backend, monkeypatch, caplog, step, state):
    job = submit(spec_text(), org.engineer)
    monkeypatch.setattr(dispatch, step, fail)
    work(job)
    work(job)
    assert (job.state, backend.launches) == (state, [])
    assert "internal error (KeyError)" in describe(job)
    assert caplog.text.count("raised KeyError") == 1


def test_a_full_disk_fails_no_job(org, backend, monkeypatch):
    def write(*args):
        raise OSError(errno.ENOSPC, "No space left on device")

    job = submit(spec_text(), org.engineer)
    monkeypatch.setattr(dispatch, "write_uploads", write)
    work(job)
    assert (job.state, "No space left" in describe(job)) == (State.QUEUED, True)


def test_our_own_fault_is_not_blamed_on_a_sky_task(org, monkeypatch, caplog):
    add_clusters()
    monkeypatch.setattr("jobs.sky_launch.govern.rebuild", fail)
    assert "internal error (KeyError)" in refusal(task())
    assert "in _admit" in caplog.text
    assert SECRET not in caplog.text
