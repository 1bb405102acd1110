"""Real workers, the local runner, and real HTTP and SMTP servers."""

import os
import signal

import pytest

from tests.support.browser import sign_in
from tests.support.fake_backend import spec_text
from tests.support.follow import Followed
from tests.support.receivers import HANG, SECRET, MailServer, Receiver
from tests.support.stack import Stack, wait_until

pytestmark = pytest.mark.slow

ORGANISATION = """
tier: scale
users: [{{username: eng1}}, {{username: lead1, email: lead1@example.com}}]
teams: [{{name: search, cost_owners: [search/ranking], leads: [lead1], members: [eng1]}}]
clusters: [{{name: local, usd_per_gpu_hour: {{H100: "3600"}}}}]
webhooks: [{{url: "{url}", secret: {secret}}}]
"""
# Dies as the check's transaction commits, before anyone is asked to send.
DOOMED_CHECK = """
import os, signal
from costs.budgets.enforcement.check import check_all
from gpuplatform.celery import app
app.send_task = lambda *args, **kwargs: os.kill(os.getpid(), signal.SIGKILL)
Budget.objects.create(user=User.objects.get(username="eng1"), usd=1, thresholds=[50])
check_all()
"""


@pytest.fixture(scope="module")
def stack():
    with Receiver() as receiver, MailServer() as mail:
        env = {"EMAIL_HOST": "127.0.0.1", "EMAIL_PORT": str(mail.port), "WEBHOOK_ALLOW_PRIVATE": "1"}
        with Stack(env | {"GPUPLATFORM_BUDGET_GRACE_SECONDS": "1"}) as stack:
            stack.apply(ORGANISATION.format(url=receiver.url, secret=SECRET))
            stack.receiver, stack.mail = receiver, mail
            yield stack


@pytest.fixture(scope="module")
def stopped(stack):
    """A job at a dollar a second."""
    job = Followed.submit(stack, stack.api("eng1"), spec_text(run="sleep 900"))
    job.reaches("running")  # A budget this small would not admit it.
    stack.apply('budgets: [{team: search, usd: "2", thresholds: [100], action: stop}]')
    return job.reaches("cancelled")


def all_delivered(stack):
    return stack.sql("SELECT id FROM notifications_delivery WHERE state <> 'delivered'") == []


@pytest.mark.browser
def test_a_running_job_crosses_a_stop_budget_is_stopped_and_its_page_says_why(stack, stopped, page):
    assert stopped["stop_reason"] == "budget"
    stack.set_password("eng1", "a long password")
    sign_in(page, stack.url, "eng1", "a long password")
    page.goto(f"{stack.url}/jobs/{stopped['id']}/")
    text = page.inner_text("main")
    assert "Stopped by its budget. The monthly budget of team search is used up: $" in text
    assert "Unless it is raised, this job is stopped at" in text

    wait_until(lambda: all_delivered(stack), "the alerts")
    [alert] = [request.verified() for request in stack.receiver.requests]
    assert (alert["type"], alert["data"]["top_jobs"][0]["id"]) == ("budget.threshold_reached", stopped["id"])
    subjects = " ".join(mail["Subject"] for mail in stack.mail.messages)
    assert "has reached 100%" in subjects
    assert "stops 1 job at" in subjects


def test_workers_killed_after_the_commit_and_during_the_send_lose_no_alert(stack, stopped):
    wait_until(lambda: all_delivered(stack), "the earlier alerts")
    requests = stack.receiver.requests
    requests.clear()
    stack.receiver.answers.append(HANG)
    worker = stack.pid_of("worker")
    os.kill(worker, signal.SIGSTOP)
    try:
        assert stack.manage("shell", "--command", DOOMED_CHECK, check=False).returncode == -signal.SIGKILL
        assert (all_delivered(stack), requests) == (False, [])
    finally:
        os.kill(worker, signal.SIGKILL)

    wait_until(lambda: requests, "the next worker to find the alert")
    os.kill(stack.pid_of("worker"), signal.SIGKILL)
    stack.sql("UPDATE notifications_delivery SET leased_until = now()")  # saves waiting for the lease
    wait_until(lambda: all_delivered(stack), "the third worker to send it again")
    assert [request.verified()["data"]["budget"]["user"] for request in requests] == ["eng1", "eng1"]
    assert len({request.headers["webhook-id"] for request in requests}) == 1
