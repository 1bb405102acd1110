import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpuplatform.accounts.models import AuditEvent
from gpuplatform.accounts.orgfile.apply import apply_file
from jobs.models import Job
from tests.support.kueue import OWNER, answer, call_body, post, refusal, task
from tests.support.needs import shared_data


def test_a_labelled_task_gets_its_cluster_queue_and_priority_and_makes_no_job():
    governed = answer(task())
    assert governed["resources"]["infra"] == "k8s/nebius"
    assert governed["resources"]["labels"] == {
        "showback_cost_owner_ref": "search__ranking",
        "kueue.x-k8s.io/priority-class": "automated-low-priority",
    }
    assert governed["config"]["kubernetes"]["kueue"] == {"local_queue_name": "team-search"}
    assert governed["api_server_access"] is False
    assert not Job.objects.exists()


@pytest.mark.parametrize(
    "kind", ["launch", "optimize", "jobs.launch", "serve.up", "jobs.pool_apply", "new.kind"]
)
def test_a_task_without_the_label_is_refused_with_the_valid_owners(kind):
    message = refusal(task({"labels": {}}), kind=kind)
    assert "Under resources.labels, set showback_cost_owner_ref to one of: search/ranking." in message


def test_without_our_plugin_the_refusal_also_spells_the_owner_as_a_legal_label():
    assert "write search__ranking" in refusal(task({"labels": {}}))
    assert "search__ranking" not in refusal(task({"labels": {}}), has_plugin=True)


def test_a_recorded_call_of_the_real_server_is_understood():
    body = json.loads(shared_data("policy-call.json").read_text())["request_body"]
    assert "names no cost owner" in post(body.replace("name: alice", "name: eng1")).text


def test_a_user_is_found_by_username_or_email_and_an_unknown_one_learns_how_to_join(org):
    assert answer(task(), user="ENG1@example.com") == answer(task(), user="eng1")
    assert "To join, ask an admin" in refusal(task(), user="stranger")
    org.engineer.is_active = False
    org.engineer.save()
    assert "no active user" in refusal(task(), user="eng1")


def test_what_is_the_engineers_own_stays_as_written():
    own = {
        "workdir": "~/project",
        "file_mounts": {
            "/code": "./src",
            "/out": {"name": "results", "source": ["./a", "./b"], "mode": "COPY"},
        },
        "file_mounts_mapping": {"./src": "/uploads/src"},
        "secrets": {"TOKEN": "hunter2"},
        "managed_secrets": ["secrets:HF_TOKEN"],
        "service": {"readiness_probe": {"path": "/health"}, "replica_policy": {"min_replicas": 2}},
        "volumes": {"/data": "my-volume"},
        "setup": "pip install .",
    }
    resources = {
        "cpus": "8",
        "memory": "4x",
        "ports": ["8080"],
        "labels": OWNER | {"app.example/Name": "Web"},
    }
    hooks = [{"run": "sync", "events": ["down"]}]
    governed = answer(task(resources, envs={"EPOCHS": "3"}, config={"hooks": hooks}, **own))
    assert {key: governed[key] for key in own if key != "setup"} == {
        k: v for k, v in own.items() if k != "setup"
    }
    assert governed["setup"].endswith("pip install .")
    assert governed["envs"]["EPOCHS"] == "3"
    assert governed["config"]["hooks"] == hooks
    assert governed["resources"]["labels"]["app.example/Name"] == "Web"
    assert [governed["resources"][key] for key in ("cpus", "memory", "ports")] == ["8", "4x", ["8080"]]


def test_name_and_run_are_optional_and_a_git_workdir_stays():
    repository = {"url": "https://git.example/repo.git", "ref": "main"}
    governed = answer({"resources": {"labels": OWNER}, "workdir": repository})
    assert "name" not in governed
    assert governed["workdir"] == repository


def test_a_launch_on_an_existing_cluster_is_judged_by_its_machines_and_asks_for_no_others():
    existing = {
        "num_nodes": 1,
        "resources": {"infra": "kubernetes/nebius", "instance_type": "4CPU--16GB--L4:1"},
    }
    governed = answer(task({"accelerators": None}), existing=existing)
    assert governed["resources"]["infra"] == "k8s/nebius"
    assert governed["resources"]["accelerators"] is None
    assert governed["config"]["kubernetes"]["kueue"] == {"local_queue_name": "team-search--l4"}


def test_the_engineer_is_told_what_the_policies_did():
    notes = json.loads(post(call_body(task())).json())["notes"]
    assert "On nebius-h200 it joins queue team-search." in notes


def test_an_emergency_is_audited_once_over_all_the_calls_of_a_managed_job():
    urgent = task({"priority_class": "emergency"})
    for kind in ("validate", "optimize"):
        answer(urgent, kind=kind, user="lead1")
    answer(urgent, user="lead1", dryrun=True)
    refusal(urgent | {"config": {"kubernetes": {"remote_identity": "mine"}}}, user="lead1")
    admitted = answer(urgent, kind="jobs.launch", user="lead1")
    for kind in ("validate", "jobs.launch_cluster", "jobs.launch_cluster"):
        answer(admitted, kind=kind, user="lead1", cluster_name="train-1")
    assert admitted["config"]["kubernetes"]["kueue"] == {"local_queue_name": "emergency"}
    (event,) = AuditEvent.objects.filter(action="job.emergency")
    assert (event.actor.username, event.detail["through"]) == ("lead1", "sky")


@pytest.mark.parametrize("path", ["/data", "~/data"])
def test_a_dataset_that_became_a_volume_is_still_there_when_our_answer_comes_back(path):
    apply_file("datasets: [{name: web, replicas: {aws: 's3://data/web', nebius-h200: 'volume://web'}}]")
    once = answer(task(file_mounts={path: "s3://data/web"}))
    assert "'claimName': 'web'" in str(once["config"])
    assert answer(once) == once


CHOICES = st.fixed_dictionaries(
    {},
    optional={
        "accelerators": st.sampled_from([{"H200": 2}, {"h100": 1}, "L4:1"]),
        "cpus": st.sampled_from(["4", "8+"]),
        "disk_size": st.just(100),
    },
)
OWN_POD = {"spec": {"containers": [{"env": [{"name": "A", "value": "b"}]}], "tolerations": [{"key": "gpu"}]}}


@settings(max_examples=40)
@given(
    choices=st.lists(CHOICES, min_size=1, max_size=3),
    group=st.sampled_from(["any_of", "ordered"]),
    priority=st.sampled_from([None, "emergency", "interactive", "lowest"]),
    labels=st.dictionaries(st.sampled_from(["a", "b__c", "X/y"]), st.sampled_from(["1", "a__b", "Odd.One"])),
    keys=st.fixed_dictionaries(
        {},
        optional={
            "envs": st.just({"HF_HOME": "/mine", "A": "1"}),
            "secrets": st.just({"KEY": "value"}),
            "setup": st.just("echo setup"),
            "config": st.just({"kubernetes": {"pod_config": OWN_POD}}),
        },
    ),
)
def test_our_answer_comes_back_unchanged(choices, group, priority, labels, keys):
    resources = [choice | {"labels": OWNER | labels, "priority_class": priority} for choice in choices]
    once = answer({"resources": {group: resources}, "run": "train", **keys}, user="lead1")
    assert answer(once, user="lead1") == once
