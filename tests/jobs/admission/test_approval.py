from decimal import Decimal

import pytest

from gpuplatform.accounts.models import AuditEvent
from gpuplatform.notifications.models import InboxItem
from jobs.states import State
from jobs.status_text import describe
from jobs.submit import preview, submit, submit_again
from tests.jobs.admission.support import ask, limit, settle
from tests.support.fake_backend import spec_text
from tests.support.organisation import api_as


@pytest.fixture(autouse=True)
def threshold(org, backend):
    limit(approval_over_usd_per_hour=12)


def decide(user, job, decision="approve", **data):
    return api_as(user).post(f"/api/v1/jobs/{job.pk}/{decision}/", data).status_code


def asked():
    items = InboxItem.objects.filter(notification__kind="job.approval_requested").order_by("pk")
    return list(items.values_list("user__username", flat=True))


def set_rate(org, usd):
    org.local.gpu_types.update(usd_per_gpu_hour=Decimal(usd))


def test_a_dear_job_waits_for_its_lead_and_a_recovery_asks_nobody(org, backend):
    assert ask(org.engineer, 4).state == State.PROVISIONING
    job = ask(org.engineer, 8)
    assert job.detail == (
        "Waiting for approval by lead1: it may cost $24.00 an hour, more than the $12.00 that needs none."
    )
    others = (org.engineer, org.teammate, org.finance, org.other_lead)
    assert [decide(user, job) for user in others] == [403, 403, 403, 404]
    assert [decide(org.lead, job, reason="For the launch"), decide(org.lead, job)] == [200, 409]
    assert AuditEvent.objects.get(action="job.approve").detail["reason"] == "For the launch"
    settle(job)
    for step in (backend.of(job).start, backend.of(job).preempt, backend.of(job).start):
        step()
        settle(job)
    assert (job.state, job.attempts.count(), asked()) == (State.RUNNING, 2, ["lead1"])


def test_a_declined_job_ends_and_its_owner_learns_why(org, backend):
    job = ask(org.engineer, 8)
    assert [decide(org.lead, job, "decline", reason="Use spot"), decide(org.admin, job)] == [200, 409]
    settle(job)
    assert (job.state, describe(job)) == (State.CANCELLED, "Declined by lead1. They wrote: “Use spot”")
    assert "Use spot" in InboxItem.objects.get(user=org.engineer).notification.body
    assert backend.launches == []


def test_nobody_but_an_admin_approves_their_own_and_a_sole_lead_asks_the_admins(org):
    job = ask(org.lead, 8)
    assert (asked(), decide(org.lead, job), decide(org.admin, job)) == (["admin1"], 403, 200)
    org.admin.memberships.create(team=org.search)
    assert decide(org.admin, ask(org.admin, 8)) == 200


def test_a_placement_that_has_become_dearer_asks_again(org, client):
    job = ask(org.engineer, 8)
    decide(org.lead, job)
    set_rate(org, "3.50")
    settle(job)
    assert job.detail.endswith("$28.00 an hour, more than the $24.00 that was approved.")
    assert asked() == ["lead1", "lead1"]
    client.force_login(org.lead)
    stale = client.post(f"/jobs/{job.pk}/approval/", {"decision": "approve", "price": "24"})
    assert "has risen to $28.00" in stale.text
    client.post(f"/jobs/{job.pk}/approval/", {"decision": "approve", "price": "28"})
    settle(job)
    assert job.state == State.PROVISIONING


def test_a_fallback_never_costs_more_than_was_allowed(org):
    cheap_first = spec_text(resources="{ordered: [{accelerators: 'H100:2'}, {accelerators: 'H100:8'}]}")
    assert [each.offer.usd_per_hour for each in preview(cheap_first, org.engineer).result.plan.options] == [6]
    job = submit(cheap_first.replace("H100:2", "H100:6"), org.engineer)
    assert job.approval.asked_usd_per_hour == 24


def test_a_job_that_waits_for_approval_keeps_no_room_and_goes_once_none_is_needed(org):
    limit(org.search, max_gpus=9)
    dear = ask(org.engineer, 8)
    assert ask(org.teammate, 2).state == State.PROVISIONING
    limit(approval_over_usd_per_hour=None)
    settle(dear)
    assert (dear.held_by, decide(org.lead, dear)) == ("caps", 409)


def test_an_approved_jobs_limits_are_raised_only_by_who_could_approve_it(org, client):
    dear, cheap = (ask(org.engineer, gpus, more="max_duration: 1h\n") for gpus in (8, 1))
    decide(org.lead, dear)
    settle(dear)
    assert decide(org.engineer, cheap, "limits", max_duration="7d") == 200
    assert decide(org.engineer, dear, "limits", max_duration="7d") == 403
    client.force_login(org.engineer)
    panel = client.get(f"/jobs/{dear.pk}/limits/").text
    assert ("It was approved with these limits" in panel, "Raise limits" in panel) == (True, False)
    assert decide(org.lead, dear, "limits", max_duration="7d") == 200


def test_running_an_approved_job_again_asks_again(org):
    job = ask(org.engineer, 8)
    decide(org.lead, job)
    assert submit_again(job, org.engineer).held_by == "approval"


def test_the_job_list_marks_what_needs_approval(org, client):
    ask(org.engineer, 4)
    job = ask(org.engineer, 8)
    client.force_login(org.lead)
    assert client.get("/jobs/").text.count("Needs approval") == 1
    decide(org.lead, job)
    assert "Needs approval" not in client.get("/jobs/").text
