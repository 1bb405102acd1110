import re

import pytest
import yaml
from django.core.management import CommandError
from hypothesis import given
from hypothesis import strategies as st

from jobs.catalog.models import Cluster, ClusterGpu
from jobs.kueue.layout import NO_GPU, Cohort
from jobs.policy.task import build_task
from jobs.submit import preview
from tests.support.fake_backend import spec_text
from tests.support.kueue import printed_manifests


def objects(kind):
    printed = yaml.safe_load_all(printed_manifests())
    return {item["metadata"]["name"]: item for item in printed if item["kind"] == kind}


def quota_of(queue, resource="nvidia.com/gpu"):
    resources = queue["spec"]["resourceGroups"][0]["flavors"][0]["resources"]
    return next(item["nominalQuota"] for item in resources if item["name"] == resource)


def test_the_emergency_queue_owns_every_gpu_and_a_quota_is_a_weight():
    queues = objects("ClusterQueue")
    layout = {
        name: (
            queue["spec"]["cohortName"],
            quota_of(queue),
            queue["spec"].get("fairSharing", {}).get("weight"),
        )
        for name, queue in queues.items()
        if not name.endswith("--cpu")
    }
    assert layout == {
        "emergency": ("h200", 16, None),
        "team-search": ("h200", 0, "8"),
        "team-vision": ("h200", 0, "4"),
        "emergency--l4": ("l4", 2, None),
        "team-search--l4": ("l4", 0, "2"),
        "team-vision--l4": ("l4", 0, "0"),
    }
    assert queues["emergency"]["spec"]["preemption"]["withinClusterQueue"] == "Never"
    assert queues["team-search"]["spec"]["preemption"]["reclaimWithinCohort"] == "Any"


@pytest.mark.parametrize(
    ("resources", "queue", "priority"),
    [
        ("accelerators: 'H200:2'", "team-search", "automated-low-priority"),
        ("accelerators: 'l4:1', priority_class: lowest", "team-search--l4", "lowest"),
        ("accelerators: 'H200:2', priority_class: emergency", "emergency", "emergency"),
        ("cpus: 4", "team-search--cpu", "automated-low-priority"),
    ],
)
def test_a_job_gets_a_queue_and_a_class_that_the_manifests_make(org, resources, queue, priority):
    text = spec_text(resources=f"{{{resources}}}", more="cloud: nebius-h200\n")
    task = build_task(preview(text, org.lead).result.plan, "train", None)
    assert task["config"]["kubernetes"]["kueue"]["local_queue_name"] == queue
    assert task["resources"]["labels"]["kueue.x-k8s.io/priority-class"] == priority
    assert objects("LocalQueue")[queue]["metadata"]["namespace"] == "nebius"
    assert priority in objects("WorkloadPriorityClass")
    assert task["config"]["kubernetes"]["remote_identity"] in objects("ServiceAccount")


def test_a_job_over_its_teams_quota_is_warned_and_one_elsewhere_gets_no_queue(org):
    over = preview(
        spec_text(owner="vision/detection", resources="{accelerators: 'H200:8'}"), org.other_engineer
    )
    assert "quota on nebius-h200 is 4 H200, so it borrows" in over.result.warnings[-1]
    assert "config" not in build_task(preview(spec_text(), org.engineer).result.plan, "train", None)


def test_an_injected_device_is_covered_or_kueue_would_never_admit_the_pod():
    pod = {"spec": {"containers": [{"resources": {"limits": {"rdma/hca": 1}}}]}}
    Cluster.objects.filter(kueue=True).update(inject={"config": {"kubernetes": {"pod_config": pod}}})
    assert quota_of(objects("ClusterQueue")["team-search"], "rdma/hca") == "100000"


@pytest.mark.parametrize("device", ["rdma/ib", "nvidia.com/rdma_ib", "vpc.amazonaws.com/efa"])
def test_the_devices_that_skypilot_adds_for_a_fast_network_are_covered(device):
    assert {quota_of(queue, device) for queue in objects("ClusterQueue").values()} == {"100000"}


def test_a_cluster_without_kueue_or_with_too_few_gpus_gets_no_manifests():
    with pytest.raises(CommandError, match="Those that have: nebius-h200"):
        printed_manifests("main")
    ClusterGpu.objects.filter(accelerator="H200").update(count=8)
    with pytest.raises(CommandError, match="add up to 12, but the cluster has 8"):
        printed_manifests()


@given(st.sets(st.text(min_size=1, max_size=100) | st.text("aA-_ cpu", min_size=1, max_size=6), max_size=8))
def test_any_teams_get_distinct_queues_that_are_legal_labels(teams):
    cohorts = [Cohort("H200", is_first=True), Cohort("RTXPRO6000-Blackwell-Server-Edition"), Cohort(NO_GPU)]
    names = [cohort.team_queue(team) for cohort in cohorts for team in teams]
    assert len(set(names)) == len(names)
    assert all(re.fullmatch("[a-z][a-z0-9-]{0,61}[a-z0-9]", name) for name in names)
