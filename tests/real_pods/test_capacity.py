import pytest

from tests.support.follow import patiently

pytestmark = pytest.mark.skypilot

NAMESPACE = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "outside"}}
ACCOUNT = {
    "apiVersion": "v1",
    "kind": "ServiceAccount",
    "metadata": {"name": "plain", "namespace": "outside"},
}


def plain_pod(name, gpus):
    container = {
        "name": "main",
        "image": "localhost:5000/busybox:rig",
        "resources": {"limits": {"nvidia.com/gpu": gpus}},
    }
    spec = {"containers": [container], "serviceAccountName": "plain", "terminationGracePeriodSeconds": 0}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": "outside"},
        "spec": spec,
    }


def test_gpus_that_a_plain_pod_holds_in_another_namespace_are_not_free(rig, api):
    def figures():
        (row,) = api.get("/api/v1/capacity/").json()["results"]
        return [row[name] for name in ("cluster", "accelerator", "total", "held", "free", "held_outside")]

    try:
        rig.apply(NAMESPACE, ACCOUNT, plain_pod("holds", 3), plain_pod("never-fits", 9))
        rig.kubectl("wait", "--namespace=outside", "pod/holds", "--for=condition=Ready", "--timeout=300s")
        patiently(lambda: figures() == ["lab", "H200", 8, 3, 5, 3], "the capacity to agree with the Pods")
    finally:
        rig.kubectl("delete", "pods", "--all", "--namespace=outside")
