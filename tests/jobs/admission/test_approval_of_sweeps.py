import pytest

from jobs import lifecycle
from jobs.admission import approval
from jobs.states import State
from jobs.sweeps.actions import run_failed_again, submit_sweep
from jobs.sweeps.review import preview_any
from jobs.workers import dispatch
from tests.jobs.admission.support import limit, settle
from tests.jobs.sweeps.support import end, jobs_of, of_size, sweep_text


@pytest.fixture(autouse=True)
def threshold(org, backend):
    limit(approval_over_usd_per_hour=12)


def ask(user, points, **spec):
    sweep = submit_sweep(sweep_text(of_size(points), **spec), user)
    settle()
    return sweep


def states(sweep):
    settle()
    return [job.state for job in jobs_of(sweep)]


def test_cheap_jobs_count_together_and_their_lead_approves_once(org, backend, client):
    assert states(ask(org.engineer, 4)) == [State.PROVISIONING] * 4
    assert "all its jobs together" in preview_any(sweep_text(), org.engineer).result.warnings[-1]
    sweep = ask(org.engineer, 5, more="max_duration: 2h")
    lifecycle.release(sweep.jobs.all())  # as when their next check is due
    assert states(sweep) == [State.QUEUED] * 5
    assert {job.detail for job in jobs_of(sweep)} == {
        "Waiting for approval by lead1: 5 jobs of the sweep together may cost $15.00 an hour, "
        "more than the $12.00 that needs none."
    }
    client.force_login(org.lead)
    path = org.lead.inbox.get().notification.path
    assert "Up to $30.00" in client.get(path).text
    assert "has risen to $15.00" in client.post(path, {"decision": "approve", "price": "3"}).text
    client.post(path, {"decision": "approve", "price": "15"})
    assert states(sweep) == [State.PROVISIONING] * 5
    assert org.lead.inbox.count() == 1

    end(backend, jobs_of(sweep), State.FAILED)
    run_failed_again(sweep, org.engineer)
    assert (states(sweep)[5:], org.lead.inbox.count()) == ([State.QUEUED] * 5, 2)


def test_declining_one_declines_all(org, backend):
    sweep = ask(org.engineer, 5)
    approval.decline(jobs_of(sweep)[2], org.lead, "Too many")
    assert (states(sweep), backend.launches) == ([State.CANCELLED] * 5, [])


def test_a_sweep_that_has_lost_enough_jobs_needs_no_approval(org):
    sweep = ask(org.engineer, 5)
    lifecycle.stop_by_hand(jobs_of(sweep)[0], org.engineer)
    assert states(sweep)[1:] == [State.PROVISIONING] * 4
    assert not approval.pending().exists()


@pytest.mark.parametrize("usd", [4, 13])
def test_prices_that_have_risen_ask_again_once(org, usd):
    sweep = ask(org.engineer, 5)
    org.local.gpu_types.update(usd_per_gpu_hour=usd)
    approval.approve(jobs_of(sweep)[0], org.lead)
    assert (states(sweep), org.lead.inbox.count()) == ([State.QUEUED] * 5, 2)
    approval.approve(jobs_of(sweep)[0], org.lead)
    assert states(sweep) == [State.PROVISIONING] * 5


def test_one_job_that_has_become_dearer_asks_again_though_alone_it_would_not(org):
    first, *others = jobs_of(sweep := ask(org.engineer, 5))
    approval.approve(first, org.lead)
    for job in others:
        dispatch.launch(job.pk)
    org.local.gpu_types.update(usd_per_gpu_hour=12)
    assert states(sweep) == [State.QUEUED, *[State.PROVISIONING] * 4]
    assert "together may cost $24.00 an hour" in jobs_of(sweep)[0].detail
    approval.approve(first, org.lead)
    assert states(sweep) == [State.PROVISIONING] * 5


def test_dear_fallbacks_do_not_make_a_cheap_sweep_wait(org):
    sweep = ask(org.engineer, 3, resources="{ordered: [{accelerators: 'H100:1'}, {accelerators: 'H100:2'}]}")
    assert states(sweep) == [State.PROVISIONING] * 3
