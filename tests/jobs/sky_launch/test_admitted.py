from copy import deepcopy
from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from gpuplatform.accounts.models import AuditEvent
from jobs.lifecycle import backlog
from jobs.models import Job, Origin
from jobs.states import State
from jobs.submit import submit
from jobs.workers import dispatch
from tests.support.fake_backend import spec_text
from tests.support.kueue import answer, refusal, task
from tests.support.organisation import make_attempt, make_job, make_task

ATTEMPT = {"kind": "jobs.launch_cluster", "cluster_name": "train-7"}
UNLABELLED = task({"labels": {}})
# Only a launch that is judged anew meets this refusal.
JUDGED = "is in no team"


def discovered(org, **fields):
    fields = {"origin": Origin.DISCOVERED, "remote_id": "7", "remote_name": "train@7", "gpus": 2, **fields}
    return make_job(org.engineer, org.ranking, **fields)


@pytest.fixture
def admitted(org):
    governed = answer(task(), kind="jobs.launch")
    org.engineer.memberships.all().delete()
    return governed


@pytest.fixture
def dispatched(org, backend, settings):
    settings.SKYPILOT_API_SERVER_ENDPOINT = "http://127.0.0.1:1"
    job = submit(spec_text(resources="{accelerators: 'H200:2'}"), org.engineer)
    dispatch.launch(backlog.current_plan().ready[0])
    org.engineer.memberships.all().delete()
    return job, backend.launches[0].task


def changed_copies(governed):
    """Each takes something that the policies did not grant."""
    for change in (
        lambda copy: copy.update(num_nodes=2),
        lambda copy: copy.update(event_callback="id"),
        lambda copy: copy["resources"].update(accelerators={"H200": 8}),
        lambda copy: copy["resources"].update(instance_type="4CPU--16GB--H200:8"),
        lambda copy: copy["resources"].update(infra="k8s/main"),
        lambda copy: copy["resources"].update(priority=1000),
        lambda copy: copy["resources"]["labels"].update(showback_cost_owner_ref="vision__detection"),
        lambda copy: copy["config"]["kubernetes"]["kueue"].update(local_queue_name="emergency"),
        lambda copy: copy["_metadata"].update(gpuplatform_seal="forged:seal"),
    ):
        copy = deepcopy(governed)
        change(copy)
        yield copy


def test_exec_and_client_side_calls_pass_untouched():
    assert answer(UNLABELLED, kind="exec", user="stranger") == UNLABELLED
    assert answer(UNLABELLED, at_client_side=True) == UNLABELLED


def test_validation_refuses_nothing_and_only_makes_the_owner_a_legal_label():
    assert answer(UNLABELLED, kind="validate", user="stranger") == UNLABELLED
    assert answer(task(), kind="validate") == task({"labels": {"showback_cost_owner_ref": "search__ranking"}})


def test_a_controller_passes_unless_the_client_gives_it_gpus():
    def config(**resources):
        return {"jobs": {"controller": {"resources": resources}}}

    call = {"kind": "jobs.launch_controller", "server_config": {}}
    assert answer(UNLABELLED, config=config(cpus="8+"), **call) == UNLABELLED
    assert "jobs.controller.resources" in refusal(UNLABELLED, config=config(accelerators="H200:8"), **call)
    assert "jobs.controller.resources" in refusal(
        UNLABELLED, config=config(instance_type="p5.48xlarge"), **call
    )


def test_an_attempt_passes_as_the_controller_and_a_recovery_rewrite_it(admitted):
    kubernetes = admitted["config"]["kubernetes"]
    kubernetes["pod_config"]["metadata"] = {"annotations": {"skypilot-managed-job-id": "7"}}
    admitted["resources"] |= {
        "infra": "kubernetes/nebius",
        "instance_type": "4CPU--16GB--H200:2",
        "_cluster_config_overrides": admitted.pop("config"),
    }
    assert answer(admitted, **ATTEMPT) == admitted


def test_a_late_recovery_passes_only_while_its_job_lives(org, admitted):
    with time_machine.travel(timezone.now() + timedelta(days=30)):
        assert JUDGED in refusal(admitted, **ATTEMPT)
        job = discovered(org)
        assert answer(admitted, **ATTEMPT) == admitted
        assert JUDGED in refusal(admitted, **ATTEMPT | {"cluster_name": "clone-7"})
        Job.objects.filter(pk=job.pk).update(state=State.SUCCEEDED)
        assert JUDGED in refusal(admitted, **ATTEMPT)


def test_claiming_to_be_the_controller_gets_nothing_more(org, admitted):
    discovered(org)
    refusal(UNLABELLED, **ATTEMPT)
    for copy in changed_copies(admitted):
        refusal(copy, **ATTEMPT)
    assert JUDGED in refusal(admitted, kind="launch")
    assert "names no cost owner" in refusal(UNLABELLED, **ATTEMPT | {"cluster_name": "train-8"})


def test_a_job_from_before_the_policy_recovers_with_no_more_gpus_than_it_had(org):
    discovered(org, created_at=timezone.now() - timedelta(days=1))
    answer(task(), kind="jobs.launch")
    assert answer(UNLABELLED, **ATTEMPT) == UNLABELLED
    refusal(UNLABELLED | {"num_nodes": 2}, **ATTEMPT)
    refusal(UNLABELLED, user="eng2", **ATTEMPT)


def test_a_groups_member_from_before_the_policy_recovers_with_no_more_gpus_than_it_had(org):
    job = discovered(org, gpus=64, created_at=timezone.now() - timedelta(days=1))
    member = make_task(job, "evaluator", None, remote_name="evaluator-7")
    make_attempt(job, job.created_at, hours=1, gpus=2, task=member)
    recovery = ATTEMPT | {"cluster_name": "evaluator-7"}
    assert answer(UNLABELLED, **recovery) == UNLABELLED
    refusal(UNLABELLED | {"num_nodes": 2}, **recovery)


def test_a_later_job_needs_its_seal_whatever_the_audit_log_holds(org):
    answer(task(), kind="jobs.launch")
    AuditEvent.objects.all().delete()
    discovered(org)
    assert "names no cost owner" in refusal(UNLABELLED, **ATTEMPT)


def test_a_services_replicas_pass(org):
    service = answer(task(service={"readiness_probe": "/"}), kind="serve.up")
    org.engineer.memberships.all().delete()
    assert answer(service, kind="serve.launch_replica") == service
    assert JUDGED in refusal(service, kind="launch")


def test_the_platforms_own_launch_passes_unchanged_whoever_skypilot_takes_it_for(dispatched):
    job, sent = dispatched
    assert answer(sent, kind="jobs.launch", user="service-account") == sent
    Job.objects.filter(pk=job.pk).update(remote_id="7", state=State.RECOVERING)
    assert answer(sent, kind="jobs.launch_cluster", cluster_name=f"{job.remote_name}-7") == sent


def test_a_copy_of_the_platforms_launch_is_judged_like_any_other(dispatched):
    job, sent = dispatched
    assert JUDGED in refusal(
        {key: value for key, value in sent.items() if key != "_metadata"}, kind="jobs.launch"
    )
    for copy in changed_copies(sent):
        refusal(copy, kind="jobs.launch")
    Job.objects.filter(pk=job.pk).update(remote_id="7", state=State.RUNNING)
    assert JUDGED in refusal(sent, kind="jobs.launch")
    assert JUDGED in refusal(sent, kind="launch", cluster_name=job.remote_name)
    assert JUDGED in refusal(sent, kind="jobs.launch_cluster", cluster_name="clone-8")
