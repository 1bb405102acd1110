import re

import pytest

from tests.support.stack import wait_until

pytestmark = [pytest.mark.kubernetes, pytest.mark.usefixtures("platform")]

OWNER = {"showback_cost_owner_ref": "search__ranking"}
QUEUE, PRIORITY = "kueue.x-k8s.io/queue-name", "kueue.x-k8s.io/priority-class"


def refusal_of(cluster, labels, gpus=1, namespace="nebius", part="containers"):
    container = {
        "name": "gpu",
        "image": "none",
        "resources": {"limits": {"nvidia.com/gpu": gpus} if gpus else {}},
    }
    pod = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "by-hand", "namespace": namespace, "labels": labels},
        "spec": {"containers": [{"name": "main", "image": "none"}]} | {part: [container]},
    }
    return cluster.apply(pod, dry_run=True).stderr


def test_the_queues_are_stored_as_printed(cluster):
    queues = {queue["metadata"]["name"]: queue["spec"] for queue in cluster.list("clusterqueues")}
    assert queues["team-search"]["fairSharing"] == {"weight": "8"}
    assert {queue["spec"]["clusterQueue"] for queue in cluster.list("localqueues")} == set(queues)
    assert len(cluster.list("workloadpriorityclasses")) == 4


def test_the_backstop_refuses_gpu_pods_that_skipped_the_policies(cluster):
    wait_until(lambda: refusal_of(cluster, {}), "the backstop to take effect")
    for labels in ({}, OWNER, OWNER | {QUEUE: ""}, {QUEUE: "team-search"}):
        assert "Launch through gpuplatform" in refusal_of(cluster, labels)
    assert "Launch through gpuplatform" in refusal_of(cluster, {}, part="initContainers")
    for labels in ({QUEUE: "emergency"}, {QUEUE: "team-search", PRIORITY: "emergency"}):
        assert "only go together" in refusal_of(cluster, OWNER | labels)
    assert not refusal_of(cluster, OWNER | {QUEUE: "team-search"})
    assert not refusal_of(cluster, OWNER | {QUEUE: "emergency", PRIORITY: "emergency"})
    assert not refusal_of(cluster, {}, gpus=0)
    assert not refusal_of(cluster, {}, namespace="main")


def test_a_job_cannot_make_pods_and_the_reader_can_only_list_workloads(cluster):
    def may(account, verb, kind):
        who = f"--as=system:serviceaccount:nebius:{account}"
        return cluster.kubectl("auth", "can-i", verb, kind, who, "--namespace=nebius", check=False).stdout

    assert may("gpuplatform-job", "create", "pods") == "no\n"
    assert may("gpuplatform-reader", "list", "workloads") == "yes\n"
    assert may("gpuplatform-reader", "list", "secrets") == "no\n"


def test_a_job_may_delete_its_own_pods_and_no_others(cluster):
    for name, of in {"mine-head": "mine", "mine-worker1": "mine", "theirs-head": "theirs"}.items():
        metadata = {"name": name, "namespace": "nebius", "labels": {"skypilot-cluster-name": of}}
        spec = {"serviceAccountName": "gpuplatform-job", "containers": [{"name": "main", "image": "none"}]}
        cluster.apply({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
    bound = ("--bound-object-kind=Pod", "--bound-object-name=mine-head")
    token = cluster.kubectl("create", "token", "gpuplatform-job", "--namespace=nebius", *bound).stdout.strip()

    def refusal(pod):
        options = ("--namespace=nebius", "--dry-run=server", f"--token={token}")
        return cluster.kubectl("delete", "pod", pod, *options, check=False).stderr

    wait_until(lambda: "only itself" in refusal("theirs-head"), "the policy to take effect")
    assert refusal("mine-worker1") == refusal("mine-head") == ""


def test_the_printed_command_deletes_a_removed_types_queues_and_no_others(cluster, platform):
    def apply_rates(rates):
        platform.apply(f"clusters: [{{name: nebius-h200, usd_per_gpu_hour: {rates}}}]")
        printed = platform.manage("kueue_manifests", "nebius-h200").stdout
        arguments = re.search(r"kubectl (.*?)\n# Kueue", printed, re.DOTALL)[1].replace("\\\n#", "")
        cluster.kubectl(*arguments.split(), input=printed)
        kinds = ("clusterqueues", "localqueues", "resourceflavors")
        return {(kind, item["metadata"]["name"]) for kind in kinds for item in cluster.list(kind)}

    before = apply_rates("{H200: 3.5, L4: 0.5}")
    added = apply_rates("{H200: 3.5, L4: 0.5, T4: 0.2}") - before
    assert {kind for kind, _ in added} == {"clusterqueues", "localqueues", "resourceflavors"}
    assert apply_rates("{H200: 3.5, L4: 0.5}") == before
