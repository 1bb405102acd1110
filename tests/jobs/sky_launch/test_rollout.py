import json
from datetime import timedelta

import pytest
import time_machine
import yaml
from django.utils import timezone

from gpuplatform.accounts.models import AuditEvent
from gpuplatform.accounts.orgfile.apply import apply_file
from gpuplatform.core.problems import Refusal
from jobs.models import Job, Kind, Origin
from jobs.sky_launch import groups, readiness, rollout
from jobs.sky_launch.models import Readiness
from jobs.sky_launch.protocol import MODE_HEADER
from jobs.states import State
from tests.support.kueue import answer, call_body, post, printed_manifests, refusal, task
from tests.support.organisation import make_job, make_task

UNLABELLED = task({"labels": {}})
ATTEMPT = {"kind": "jobs.launch_cluster", "cluster_name": "train-7"}
REPLICA = {"kind": "serve.launch_replica", "cluster_name": "chat-2"}
OWN_CONFIG = {"kubernetes": {"pod_config": {"spec": {"imagePullSecrets": [{"name": "mine"}]}}}}
WITH_OWN_CONFIG = {"config": OWN_CONFIG, "server_config": {}}


def switch(mode):
    return apply_file(f"sky_launch: {{mode: {mode}}}").changes


@pytest.fixture(autouse=True)
def warn_mode(clusters):
    switch("warn")


def notes(given, **call):
    return " ".join(json.loads(post(call_body(given, **call)).json())["notes"])


def discovered(org, **fields):
    fields = {"origin": Origin.DISCOVERED, "remote_id": "7", "remote_name": "train@7", "gpus": 2, **fields}
    return make_job(org.engineer, org.ranking, **fields)


def later(**span):
    return time_machine.travel(timezone.now() + timedelta(**span))


def test_the_file_sets_the_mode_once_and_refuses_another_word():
    assert switch("warn") == []
    assert switch("Enforce") == ["Changed the mode of sky_launch from warn to enforce."]
    events = AuditEvent.objects.filter(action="sky_launch.mode").order_by("pk")
    assert [event.target for event in events] == ["warn", "enforce"]
    with pytest.raises(Refusal, match="Use one of: enforce, warn"):
        switch("audit")


def test_what_would_be_refused_runs_as_written_and_its_engineer_is_told():
    assert answer(UNLABELLED) == UNLABELLED
    assert answer(UNLABELLED, "skypilot_config", **WITH_OWN_CONFIG) == OWN_CONFIG
    told = notes(UNLABELLED)
    switch("enforce")
    assert "will be refused" in told
    assert refusal(UNLABELLED).partition("\n")[2] in told


@pytest.mark.parametrize("owner", ["search/ranking", "search__ranking"])
def test_a_label_that_is_let_through_is_legal_on_kubernetes(owner):
    passed = answer(task({"labels": {"showback_cost_owner_ref": owner}}), user="stranger")
    assert passed == task({"labels": {"showback_cost_owner_ref": "search__ranking"}})


def test_a_launch_that_is_ready_gets_what_enforcing_gives():
    warned = answer(task(), dryrun=True)
    switch("enforce")
    assert warned == answer(task(), dryrun=True) != task()


def test_a_launch_that_would_lose_its_own_config_is_not_ready_and_leaves_no_audit():
    emergency = task({"priority_class": "emergency"})
    assert answer(emergency, "skypilot_config", user="lead1", **WITH_OWN_CONFIG) == OWN_CONFIG
    assert "kubernetes.pod_config, which will be ignored" in notes(task(), **WITH_OWN_CONFIG)
    assert not AuditEvent.objects.filter(action="job.emergency").exists()
    assert "will be refused" not in notes(task(), config=OWN_CONFIG, server_config=OWN_CONFIG)


def test_a_pipelines_tasks_get_one_config_and_a_governed_attempt_gets_ours():
    config = {"kubernetes": {"context_configs": {"nebius": {"quota": {"queue": "old"}}}}}
    call = {"config": config, "server_config": config}
    for stage in (task(), UNLABELLED):
        assert answer(stage, "skypilot_config", kind="jobs.launch", **call) == config
    governed, let_through = (answer(stage, kind="jobs.launch") for stage in (task(), UNLABELLED))
    assert "old" not in str(answer(governed, "skypilot_config", **ATTEMPT, **call))
    assert answer(let_through, "skypilot_config", **ATTEMPT, **call) == config


def test_a_group_is_governed_whole_or_not_at_all():
    def first_of(*members):
        return answer(members[0], group=list(map(yaml.safe_dump, members)), group_id=str(len(members)))

    assert first_of(task(), task())["config"]["kubernetes"]["kueue"]
    assert "config" not in first_of(task(), task(), UNLABELLED)


def test_a_groups_place_is_searched_for_once(monkeypatch):
    searches, find_offers = [], groups.find_offers
    monkeypatch.setattr(groups, "find_offers", lambda *a, **k: searches.append(a) or find_offers(*a, **k))
    switch("enforce")
    members = [task({"accelerators": {"H200": count}}) for count in range(1, 7)]
    call = {"kind": "jobs.launch", "group": list(map(yaml.safe_dump, members)), "group_id": "six"}
    assert {answer(member, **call)["resources"]["infra"] for member in members} == {"k8s/nebius"}
    assert len(searches) == 2 * len(members)


def test_a_fault_of_ours_blocks_nothing(monkeypatch):
    monkeypatch.setattr(rollout, "govern", lambda call: 1 / 0)
    assert answer(task(num_nodes=2))["num_nodes"] == 2
    assert Readiness.objects.get().causes == ["policy_error"]


def test_every_answer_names_the_mode():
    assert post(call_body(task()), Authorization="Bearer wrong")[MODE_HEADER] == "warn"
    switch("enforce")
    assert {post(body)[MODE_HEADER] for body in (call_body(task()), call_body(UNLABELLED), "x")} == {
        "enforce"
    }


def test_a_job_that_was_let_through_recovers_as_written_after_the_switch_and_no_other_launch_does(org):
    passed = answer(UNLABELLED, kind="jobs.launch")
    switch("enforce")
    assert answer(passed, **ATTEMPT) == passed
    refusal(passed, kind="jobs.launch")
    refusal(passed, kind="launch")
    with later(days=30):
        job = discovered(org)
        assert answer(passed, "skypilot_config", **ATTEMPT, **WITH_OWN_CONFIG) == OWN_CONFIG
        refusal(passed, **ATTEMPT | {"cluster_name": "clone-7"})
        refusal(passed | {"num_nodes": 2}, **ATTEMPT)
        Job.objects.filter(pk=job.pk).update(state=State.SUCCEEDED)
        refusal(passed, **ATTEMPT)


def test_a_job_from_an_outage_has_no_seal_and_recovers_without_growing(org):
    answer(task(), kind="jobs.launch")  # It does not predate the policy.
    job = discovered(org)
    make_task(job, "evaluate", None, remote_name="evaluate-7")
    switch("enforce")
    assert answer(UNLABELLED, **ATTEMPT) == UNLABELLED
    assert answer(UNLABELLED, **ATTEMPT | {"cluster_name": "evaluate-7"}) == UNLABELLED
    refusal(UNLABELLED | {"num_nodes": 2}, **ATTEMPT)
    refusal(UNLABELLED, user="eng2", **ATTEMPT)
    Job.objects.update(created_at=timezone.now() + timedelta(minutes=2))
    refusal(UNLABELLED, **ATTEMPT)


def test_services_that_were_let_through_keep_getting_replicas(org):
    service = answer(UNLABELLED, kind="serve.up")
    assert answer(UNLABELLED, **REPLICA) == UNLABELLED
    switch("enforce")
    assert answer(service, **REPLICA) == service
    refusal(UNLABELLED, **REPLICA)
    discovered(org, kind=Kind.CLUSTER, remote_name="chat-1")
    assert answer(UNLABELLED, "skypilot_config", **REPLICA, **WITH_OWN_CONFIG) == OWN_CONFIG
    refusal(UNLABELLED | {"num_nodes": 2}, **REPLICA)
    refusal(UNLABELLED, **REPLICA | {"cluster_name": "other-1"})
    Job.objects.update(state=State.CANCELLED, ended_at=timezone.now())
    with later(days=8):
        refusal(UNLABELLED, **REPLICA)


def test_a_controller_keeps_its_config():
    config = {"jobs": {"controller": {"resources": {"instance_type": "m6i.xlarge"}}}} | OWN_CONFIG
    call = {"kind": "jobs.launch_controller", "config": config, "server_config": {}}
    assert answer(UNLABELLED, "skypilot_config", **call) == config


def test_the_backstop_only_warns_until_the_policies_are_enforced():
    def action():
        objects = yaml.safe_load_all(printed_manifests())
        named = (item for item in objects if item["metadata"]["name"] == "gpuplatform-backstop-nebius")
        return [item["spec"]["validationActions"] for item in named if "validationActions" in item["spec"]]

    assert action() == [["Warn"]]
    switch("enforce")
    assert action() == [["Deny"]]


def test_admins_see_who_is_not_ready_and_nothing_of_a_task(org, client):
    for given, user in ((UNLABELLED, "eng1"), (task(), "eng1"), (task(), "<b>new</b>")):
        for kind in ("validate", "optimize", "launch", "jobs.launch_cluster"):
            answer(given, kind=kind, user=user)
    answer(task({"labels": {"showback_cost_owner_ref": "hunter2"}}), user="lead1")
    rows = Readiness.objects.order_by("id")
    assert [(row.username, row.is_ready, row.launches, row.refusals, row.causes) for row in rows] == [
        ("eng1", True, 2, 1, ["cost_owner_missing"]),
        ("<b>new</b>", False, 1, 1, ["unknown_user"]),
        ("lead1", False, 1, 1, ["cost_owner_invalid"]),
    ]
    client.force_login(org.admin)
    page = client.get("/organisation/sky-launch/").text
    assert "Not ready: 2 of 3" in page
    assert "Warn mode is on" in page
    assert page.index("lead1") < page.index("&lt;b&gt;new") < page.index("No cost owner label")
    assert "hunter2" not in page
    client.post("/organisation/sky-launch/", {"mode": "enforce"})
    assert AuditEvent.objects.filter(action="sky_launch.mode", actor=org.admin, target="enforce").exists()
    refusal(UNLABELLED, kind="optimize")
    assert not Readiness.objects.get(username="eng1").is_ready


def test_the_list_of_users_is_bounded(monkeypatch):
    monkeypatch.setattr(readiness, "MAX_USERS", 2)
    for name in "abac":
        readiness.record(name)
    assert {row.username for row in Readiness.objects.all()} == {"a", "c"}
    with later(days=91):
        readiness.forget_old()
    assert not Readiness.objects.exists()
