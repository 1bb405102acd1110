from decimal import Decimal

import pytest

from gpuplatform.accounts.orgfile.apply import apply_file
from gpuplatform.core.problems import Refusal
from jobs.catalog.models import Cluster, Replica
from jobs.catalog.sites import load_sites, provider_names

pytestmark = pytest.mark.django_db

FILE = """
providers: [AWS, azure, kube]
clouds:
  - {name: azure, storage_account: acme, caches: {huggingface: "az://models"}}
clusters:
  - name: kube
    infra: kubernetes/arn:aws:eks:us-east-1:1:cluster/prod
    usd_per_gpu_hour: {H100: "2.00", L4: 0.35}
    gpus: {h100: 64}
    routes: H200
    caches: volume://cache
    inject:
      envs: {NCCL_IB_DISABLE: 0}
      config:
        kubernetes:
          provision_timeout: 600
          pod_config:
            spec:
              hostIPC: true
              containers: [{env: [{name: A, value: 1}], args: ["2"]}]
datasets:
  - {name: train, replicas: {aws: "s3://data/train/", kube: "volume://train"}}
"""


def test_the_file_sets_every_key_and_a_repeat_changes_nothing():
    apply_file(FILE)

    assert apply_file(FILE).changes == []
    sites = load_sites(provider_names())
    assert list(sites) == ["aws", "azure", "kube"]
    kube = sites["kube"]
    assert (kube.cloud, kube.region) == ("k8s", "arn:aws:eks:us-east-1:1:cluster/prod")
    assert [(gpu.name, gpu.usd_per_hour, gpu.count) for gpu in sorted(kube.gpus.values(), key=str)] == [
        ("H100", 2, 64),
        ("H200", None, None),
        ("L4", Decimal("0.35"), None),
    ]
    assert (kube.uv_cache, sites["azure"].uv_cache) == ("volume://cache/uv", "")
    container = {"env": [{"name": "A", "value": "1"}], "args": ["2"]}
    pod = {"spec": {"hostIPC": True, "containers": [container]}}
    assert kube.inject == {
        "envs": {"NCCL_IB_DISABLE": "0"},
        "config": {"kubernetes": {"provision_timeout": 600, "pod_config": pod}},
    }
    assert Replica.objects.get(site="aws").address == "s3://data/train"


def test_a_key_that_is_left_out_stays_and_a_rate_card_is_replaced_whole():
    apply_file(FILE)
    apply_file("clusters: [{name: kube, usd_per_gpu_hour: {h100: 2.25}}]")

    kube = Cluster.objects.get()
    assert list(kube.gpu_types.values_list("accelerator", "usd_per_gpu_hour", "count")) == [
        ("H100", 2.25, 64)
    ]
    assert kube.routes == ["H200"]


def test_providers_default_to_the_local_runner():
    assert provider_names() == ["local"]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("providers: [asw]", "Did you mean 'aws'"),
        ("providers: []", "at least one"),
        ("clusters: [{name: a}]", "Give k8s/CONTEXT"),
        ("clusters: [{name: a, infra: aws/us-east-1}]", "Give k8s/CONTEXT"),
        ("clusters: [{name: aws, infra: k8s/a}]", "already means something"),
        ("clusters: [{name: a, infra: k8s/a}, {name: b, infra: k8s/a}]", "a is on k8s/a already"),
        ("clusters: [{name: local}, {name: local}]", "Keep one"),
        ("clusters: [{name: a, infra: slurm/a, kueue: true}]", "Kueue needs"),
        ("clusters: [{name: local, usd_per_gpu_hour: {H100: -1}}]", "greater than or equal to 0"),
        ("clusters: [{name: local, usd_per_gpu_hour: {H100: 1, h100: 2}}]", "Keep one"),
        ("clusters: [{name: local, usd_per_gpu_hour: {'H100:8': 1}}]", "one GPU type"),
        ("clusters: [{name: a, infra: k8s/a, caches: 's3://b'}]", "volume://CLAIM"),
        ("clusters: [{name: a, infra: slurm/a, caches: '/a b'}]", "may hold only"),
        ("clusters: [{name: a, infra: k8s/a, caches: {pip: x}}]", "Give one address"),
        (
            "clusters: [{name: a, infra: k8s/a, inject: {resources: {accelerators: H100}}}]",
            "cannot be injected",
        ),
        ("clusters: [{name: a, infra: k8s/a, inject: [x]}]", "Give a mapping"),
        ("clusters: [{name: a, infra: k8s/a, inject: {envs: {A: [1]}}}]", "envs.A"),
        ("clouds: [{name: amazon}]", "Name one of"),
        ("clouds: [{name: aws, storage_account: acme}]", "Only azure"),
        ("datasets: [{name: d, replicas: {aws: 'volume://d'}}]", "Give a bucket"),
        ("datasets: [{name: d, replicas: {mars: 's3://d'}}]", "no cloud or cluster 'mars'"),
        ("datasets: [{name: d, replicas: {aws: 's3://d/../e'}}]", "cannot be used"),
        (
            "datasets: [{name: d, replicas: {aws: 's3://d'}}, {name: e, replicas: {aws: 's3://d/'}}]",
            "of d at aws",
        ),
    ],
)
def test_a_fault_is_named_with_its_line_and_nothing_is_written(text, complaint):
    with pytest.raises(Refusal) as refusal:
        apply_file(f"# first line\n{text}")

    (problem,) = refusal.value.problems
    assert complaint in problem.message
    assert problem.line == 2
    assert not Cluster.objects.exists()


def test_a_dry_run_shows_injected_settings_old_providers_and_a_removed_type():
    apply_file(FILE)
    text = "providers: [aws]\nclusters: [{name: kube, inject: {envs: {A: b}}, usd_per_gpu_hour: {H100: 2}}]"

    inject, removed, providers = apply_file(text, dry_run=True).changes

    assert "NCCL_IB_DISABLE" in inject
    assert inject.endswith("to {envs: {A: b}}.")
    assert removed == "Removed L4 on kube (usd_per_gpu_hour: 0.35)."
    assert providers == "Changed the providers from aws, azure, kube to aws."
