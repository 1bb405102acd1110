from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from gpuplatform.accounts.models import AuditEvent
from gpuplatform.accounts.orgfile.apply import apply_file
from gpuplatform.core.problems import Refusal
from gpuplatform.notifications.models import Notification
from jobs.dev import lifetime
from jobs.spec.model import Spot
from jobs.states import State
from jobs.submit import preview, submit
from tests.support.fake_backend import work
from tests.support.organisation import api_as, make_job

HOUR = timedelta(hours=1)


def dev_spec(resources="{accelerators: 'H100:1', use_spot: true}"):
    labels = "{showback_cost_owner_ref: search/ranking, dev: 'true'}"
    return f"name: box\nlabels: {labels}\nresources: {resources}\n"


@pytest.fixture
def dev(org, backend):
    job = submit(dev_spec(), org.engineer)
    work(job)
    backend.of(job).start()
    work(job)
    return job


def after(job, hours):
    with time_machine.travel(job.started_at + hours * HOUR, tick=False):
        lifetime.enforce(timezone.now())
    job.refresh_from_db()
    return job


def test_it_is_interactive_and_on_demand(org):
    plan = preview(dev_spec(), org.engineer).result.plan
    assert (plan.priority, plan.spec.requests[0].spot) == ("interactive", Spot.NEVER)


def test_over_the_cap_it_is_refused_on_its_line_until_the_cap_is_raised(org):
    spec = dev_spec("{accelerators: 'H100:2'}")
    (problem,) = preview(spec, org.engineer).problems
    assert (problem.code, problem.line) == ("dev_cap", 3)
    assert "at most 1 GPU, and this one would have 2" in problem.message
    apply_file("dev: {max_gpus: 2}")
    assert preview(spec, org.engineer).problems == []


def test_the_cap_counts_all_nodes(org):
    assert "dev_cap" in [
        problem.code for problem in preview(dev_spec() + "num_nodes: 2\n", org.engineer).problems
    ]


@pytest.mark.parametrize(
    "limits", ["lifetime_hours: 0", "lifetime_hours: 1e9", "max_gpus: -1", "max_gpus: nan"]
)
def test_impossible_limits_are_refused(org, limits):
    with pytest.raises(Refusal, match=limits.partition(":")[0]):
        apply_file(f"dev: {{{limits}}}")


def test_it_is_warned_once_and_ends_with_its_lifetime(dev):
    assert after(dev, 0).expires_at == dev.started_at + 12 * HOUR
    warnings = Notification.objects.filter(kind="job.expiring")
    assert [(after(dev, hours).state, warnings.count()) for hours in (10.9, 11.1, 11.9)] == [
        (State.RUNNING, 0),
        (State.RUNNING, 1),
        (State.RUNNING, 1),
    ]
    work(after(dev, 12))
    assert (dev.state, dev.stop_reason) == (State.CANCELLED, "lifetime")


def test_the_lifetime_does_not_run_while_it_waits_for_machines(org, backend):
    job = submit(dev_spec(), org.engineer)
    work(job)
    lifetime.enforce(timezone.now() + 100 * HOUR)
    work(job)
    assert (job.state, job.expires_at) == (State.PROVISIONING, None)


def test_extensions_count_from_now_and_do_not_add_up(dev, org):
    with time_machine.travel(after(dev, 0).started_at + 11 * HOUR, tick=False):
        for _ in range(2):
            assert api_as(org.engineer).post(f"/api/v1/jobs/{dev.pk}/extend/").status_code == 200
    assert (after(dev, 22.9).state, after(dev, 23).state) == (State.RUNNING, State.STOPPING)
    assert AuditEvent.objects.filter(action="job.extend").count() == 2


def test_a_shortened_lifetime_reaches_running_environments(dev):
    after(dev, 0)
    apply_file("dev: {lifetime_hours: 2}")
    assert after(dev, 3).expires_at == dev.started_at + 5 * HOUR


def test_its_team_cannot_extend_it_and_its_owner_only_while_it_runs(dev, org):
    def status(user, job=dev):
        return api_as(user).post(f"/api/v1/jobs/{job.pk}/extend/").status_code

    assert [status(user) for user in (org.teammate, org.lead, org.other_engineer)] == [403, 403, 404]
    assert status(org.engineer, make_job(org.engineer, org.ranking)) == 409
    after(dev, 12)
    assert status(org.engineer) == 409


def test_the_panel_tells_its_owner_how_to_connect_without_our_password(org, client, settings):
    settings.SKYPILOT_API_SERVER_ENDPOINT = "https://us:our-password@sky.example.com"
    fields = {"kind": "cluster", "backend": "skypilot", "remote_name": "box-1a", "started_at": timezone.now()}
    job = make_job(org.engineer, org.ranking, is_dev=True, **fields)
    client.force_login(org.engineer)
    panel = client.get(f"/jobs/{job.pk}/dev/").text
    assert "ssh box-1a" in panel
    assert "sky api login -e https://sky.example.com" in panel
    client.post(f"/jobs/{job.pk}/extend/")
    assert "It ends at" in client.get(f"/jobs/{job.pk}/dev/").text
    client.force_login(org.teammate)
    assert "ssh" not in client.get(f"/jobs/{job.pk}/dev/").text
