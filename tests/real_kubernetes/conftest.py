"""One Kubernetes API server, one platform and one SkyPilot server for all tests here."""

import pytest

from tests.rigs.kubernetes.cluster import KubernetesCluster
from tests.rigs.kubernetes.skypilot import SkyPilotOnKubernetes
from tests.support.kueue import CLUSTERS
from tests.support.stack import Stack, free_port

PEOPLE = """
users: [{username: eng1}, {username: lead1}]
teams:
  - {name: search, cost_owners: [search/ranking], leads: [lead1], members: [eng1]}
  - {name: vision, cost_owners: [vision/detection]}
"""


def claim(name):
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {"name": name},
        "spec": {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Ti"}}},
        "status": {"phase": "Bound"},
    }


@pytest.fixture(scope="package")
def cluster(tmp_path_factory):
    cluster = KubernetesCluster(tmp_path_factory.mktemp("kubernetes"), ["main", "nebius"])
    try:
        cluster.start()
        for name in ("uv-cache", "hf-cache"):
            cluster.write(claim(name), "nebius")
        yield cluster
    finally:
        cluster.stop()


@pytest.fixture(scope="package")
def platform(cluster):
    """With its manifests applied, and reading Workloads with no more rights than they grant."""
    port = free_port()
    with Stack({"SKYPILOT_API_SERVER_ENDPOINT": f"http://127.0.0.1:{port}"}) as stack:
        stack.skypilot_port = port
        reader = cluster.directory / "reader"
        stack.apply(PEOPLE)
        stack.apply(CLUSTERS.replace("{namespace: nebius}", f"{{namespace: nebius, kubeconfig: '{reader}'}}"))
        manifests = stack.manage("kueue_manifests", "nebius-h200").stdout
        cluster.kubectl("apply", "--validate=strict", "--warnings-as-errors", "-f", "-", input=manifests)
        token = cluster.kubectl("create", "token", "gpuplatform-reader", "--namespace=nebius").stdout
        cluster.write_kubeconfig(reader, token.strip())
        yield stack


@pytest.fixture(scope="package")
def skypilot(tmp_path_factory, cluster, platform):
    admins_own = {"custom_metadata": {"labels": {"company": "acme"}}}
    server = SkyPilotOnKubernetes(tmp_path_factory.mktemp("sky"), cluster, platform, admins_own)
    server.config["workspaces"] = {"w1": {"name": "research", "kubernetes": {"allowed_contexts": ["main"]}}}
    try:
        server.start()
        yield server
    finally:
        server.stop()
