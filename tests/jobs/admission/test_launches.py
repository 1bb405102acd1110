import inspect
from datetime import timedelta

import pytest
from django.utils import timezone

from gpuplatform.accounts.models import AuditEvent, Organisation
from gpuplatform.core.money import dollars
from gpuplatform.notifications.models import Channel, Delivery, InboxItem
from jobs.admission import restarts
from jobs.admission.models import Restart, UnseenLaunch
from jobs.backends.base import Observation
from jobs.models import DiscoveryCursor, Job
from jobs.states import State
from jobs.submit import submit
from jobs.workers import discover
from tests.jobs.admission.support import limit
from tests.support.fake_backend import spec_text
from tests.support.kueue import add_clusters, answer, call_body, post, refusal, task

FULL = "There is no room under the team's cap of 4 GPUs"


@pytest.fixture(autouse=True)
def cap(org):
    """Each `task()` takes two GPUs."""
    add_clusters()
    limit(org.search, max_gpus=4)


def found(org, name, runs_before=0, kind="cluster", **fields):
    """As discovery records it."""
    fields = {"user": org.engineer, "team": org.search, "gpus": 2, "origin": "discovered", **fields}
    job = Job(name=name, remote_name=name, remote_id=f"{name}:{runs_before}", kind=kind, **fields)
    job.origin_key = job.remote_id
    discover._record(job, Observation(State.RUNNING), timezone.now())
    return job


def test_a_burst_counts_before_discovery_sees_it_and_once_only_after(org):
    answer(task(), cluster_name="a")
    answer(task(), cluster_name="a")  # another try
    answer(task(), kind="optimize", cluster_name="a")
    answer(task(), kind="jobs.launch")
    message = refusal(task(), cluster_name="c")
    assert FULL in message
    assert "/jobs/new/, where it waits its turn" in message
    assert "a launch with sky" in submit(spec_text(resources="{accelerators: 'H200:1'}"), org.teammate).detail
    cluster, managed = found(org, "a"), found(org, "train", kind="managed")
    assert f"4 GPUs in use by job {cluster.pk}, job {managed.pk}" in refusal(task(), cluster_name="c")


def test_a_launch_that_failed_counts_until_discovery_has_looked_for_it(org):
    answer(task(num_nodes=2), cluster_name="a")
    UnseenLaunch.objects.update(admitted_at=timezone.now() - timedelta(minutes=5))
    assert FULL in refusal(task(), cluster_name="b")
    DiscoveryCursor.objects.create(server="sky", caught_up_at=timezone.now())
    answer(task(), cluster_name="b")


def test_a_launch_on_a_running_cluster_needs_no_more_room_or_approval(org):
    found(org, "a", gpus=4)
    limit(approval_over_usd_per_hour=1)
    existing = {"num_nodes": 1, "resources": {"infra": "k8s/nebius", "accelerators": {"H200": 4}}}
    answer(task(), cluster_name="a", existing=existing)
    assert "where a lead of your team can approve it" in refusal(task(), cluster_name="b", existing=existing)


def test_a_launch_on_a_running_cluster_is_promised_no_new_limit(org):
    found(org, "a")
    limit(max_duration=timedelta(hours=9))
    existing = {"num_nodes": 1, "resources": {"infra": "k8s/nebius", "accelerators": {"H200": 2}}}
    said = post(call_body(task(), cluster_name="a", existing=existing)).text
    assert ("keeps the limits that it has" in said, "stopped after 9h" in said) == (True, False)


def test_a_pipeline_counts_its_largest_stage_and_a_service_all_its_replicas(org):
    for _ in range(3):
        answer(task(), kind="jobs.launch", group_id="one")
    assert list(UnseenLaunch.objects.values_list("gpus", flat=True)) == [2]
    service = {"readiness_probe": "/", "replica_policy": {"min_replicas": 1, "max_replicas": 2}}
    assert "it needs 4 GPUs" in refusal(task(service=service), kind="serve.up")


def test_a_batchs_jobs_count_together_for_approval(org):
    answer(task(), kind="jobs.launch")
    price = UnseenLaunch.objects.get().usd_per_hour
    UnseenLaunch.objects.all().delete()
    limit(approval_over_usd_per_hour=price)
    assert f"It may cost {dollars(2 * price)} an hour" in refusal(task(), kind="jobs.launch", num_jobs=2)
    answer(task(), kind="jobs.launch", num_jobs=1)


def test_a_batch_counts_each_job_unless_a_pool_runs_them(org):
    assert "it needs 6 GPUs" in refusal(task(), kind="jobs.launch", num_jobs=3)
    answer(task(), kind="jobs.launch", num_jobs=2)
    answer(task(name="pooled"), kind="jobs.launch", num_jobs=50, in_pool=True)
    first, _ = found(org, "train", kind="managed"), found(org, "pooled", kind="managed")
    assert f"4 GPUs in use by a launch with sky, job {first.pk}." in refusal(task())


def test_the_plugin_tells_the_policy_of_a_batch(monkeypatch):
    from sky.jobs.server import core

    from jobs.sky_launch import admin_policy

    assert "pool=pool,num_jobs=num_jobs," in "".join(inspect.getsource(core.launch).split())
    monkeypatch.setattr(core, "_launch", lambda *arguments, **options: admin_policy._batch.get())
    admin_policy._tell_of_batches()
    assert core._launch(None, pool=None, num_jobs=3) == {"num_jobs": 3, "in_pool": False}
    assert admin_policy._batch.get() is None


def test_a_group_counts_all_its_tasks_and_none_once_it_is_refused(org):
    call = {"kind": "jobs.launch", "group_id": "one", "group": [str(task())] * 3}
    answer(task(), **call)
    answer(task(), **call)
    assert "it needs 6 GPUs" in refusal(task(), **call)
    assert not UnseenLaunch.objects.exists()


def test_an_emergency_passes_audited_and_warn_mode_only_warns(org):
    found(org, "a", gpus=4)
    answer(task({"priority_class": "emergency"}), user="lead1")
    assert AuditEvent.objects.get(action="cap.emergency_passed").actor == org.lead
    Organisation.objects.update_or_create(pk=Organisation.current().pk, defaults={"sky_launch_mode": "warn"})
    reply = post(call_body(task(), cluster_name="b"))
    assert (reply.status_code, FULL in reply.text) == (200, True)
    restarted = found(org, "c", runs_before=1)
    restarts.enforce_caps()
    assert "Once the policies are enforced" in restarted.events.last().message
    assert not restarts.restarted().exists()


def test_a_cluster_restarted_over_a_cap_is_warned_and_then_stopped(org):
    answer(task(), cluster_name="launched-again")
    found(org, "launched-again", runs_before=1)
    fits, over, last = (found(org, name, runs_before=1) for name in ("fits", "over", "last"))
    assert set(restarts.restarted()) == {fits, over, last}
    slack = Channel.objects.create(kind="slack", url="https://hooks.test/", team=org.search)
    restarts.enforce_caps()
    assert Delivery.objects.filter(channel=slack, notification__kind="cap.restarted").count() == 2
    assert set(Restart.objects.exclude(stop_at=None).values_list("job", flat=True)) == {over.pk, last.pk}
    assert InboxItem.objects.filter(user=org.engineer, notification__kind="cap.restarted").count() == 2
    assert not Job.objects.filter(state=State.STOPPING).exists()

    limit(org.search, max_gpus=6)
    Restart.objects.exclude(stop_at=None).update(stop_at=timezone.now())
    restarts.enforce_caps()
    # The one that came first gets the room.
    stopped = Job.objects.get(state=State.STOPPING)
    assert (stopped, stopped.stop_detail.startswith("Stopped by a cap.")) == (last, True)
