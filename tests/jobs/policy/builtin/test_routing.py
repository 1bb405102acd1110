import pytest

from jobs.policy.merge import merge_config
from tests.support.catalog import offers_of, ruled, said, set_up_sites, task_of

RULE = """
clusters:
  - name: kube
    routes: [h200, H100]
    caches: volume://cache
    inject:
      envs: {NCCL_IB_HCA: mlx5}
      resources: {network_tier: best}
      config:
        kubernetes:
          pod_config:
            spec:
              containers: [{volumeMounts: [{name: ib, mountPath: /dev/infiniband}]}]
              volumes: [{name: ib, hostPath: {path: /dev/infiniband}}]
"""


@pytest.fixture(autouse=True)
def sites(org):
    set_up_sites(RULE)


def test_an_h200_job_goes_to_its_rules_cluster_with_infiniband_though_aws_is_cheaper(org):
    result = ruled(org.engineer, "{accelerators: 'H200:8'}")

    assert [offer.site for offer in offers_of(result)] == ["kube"]
    assert said(result, "routing") == "H200 jobs go to kube."
    task = task_of(result)
    assert (task["resources"]["infra"], task["resources"]["network_tier"]) == ("k8s/prod", "best")
    assert task["envs"]["NCCL_IB_HCA"] == "mlx5"
    (container,) = task["config"]["kubernetes"]["pod_config"]["spec"]["containers"]
    paths = {mount["mountPath"] for mount in container["volumeMounts"]}
    assert paths == {"/dev/infiniband", "/mnt/uv-cache", "/mnt/huggingface-cache"}


def test_a_pinned_cloud_overrides_the_rule_and_gets_none_of_its_settings(org):
    result = ruled(org.engineer, "{accelerators: 'H200:8'}", "cloud: aws")

    assert said(result, "routing") == "H200 jobs go to kube, but this one is pinned to aws."
    assert result.warnings == ()
    assert "config" not in task_of(result)
    assert "network_tier" not in task_of(result)["resources"]


def test_a_job_too_large_for_the_rules_cluster_runs_elsewhere_with_a_warning(org):
    result = ruled(org.engineer, "{accelerators: 'H100:8'}", "num_nodes: 4")

    assert offers_of(result)[0].site == "hpc"
    assert result.warnings == (
        "H100 jobs go to kube, but nothing there fits this job, so it runs elsewhere.",
    )


def test_a_rule_leaves_the_jobs_other_accelerators_alone(org):
    result = ruled(org.engineer, "{accelerators: {'H200:8', 'V100:8'}}")
    assert [(offer.site, offer.placement.accelerator) for offer in offers_of(result)] == [
        ("lambda", "V100"),
        ("kube", "H200"),
    ]


def test_merging_keeps_both_sides_and_a_repeat_changes_nothing():
    base = {"containers": [{"env": [{"name": "A", "value": "1"}, {"name": "B", "value": "2"}]}], "ports": [1]}
    added = {"containers": [{"env": [{"name": "A", "value": "3"}]}, {"name": "side"}], "ports": [2]}

    merged = merge_config(base, added)

    env = [{"name": "A", "value": "3"}, {"name": "B", "value": "2"}]
    assert merged == {"containers": [{"env": env}, {"name": "side"}], "ports": [1, 2]}
    assert merge_config(merged, added) == merged
