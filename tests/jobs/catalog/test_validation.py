"""A form, the organisation file and Django's admin refuse the same settings."""

import pytest
from django.urls import reverse

from gpuplatform.accounts.orgfile.apply import apply_file
from gpuplatform.core.problems import Refusal
from jobs import doctor
from jobs.catalog.models import Cloud, Cluster, Dataset
from tests.support.catalog import cluster_form, load_catalogs, set_up_sites


@pytest.fixture(autouse=True)
def admin(client, org):
    client.force_login(org.admin)


def assert_both_refuse(reply, text, complaint):
    assert reply.status_code == 200
    assert complaint in reply.text.replace("&#x27;", "'")
    with pytest.raises(Refusal) as refusal:
        apply_file(text)
    assert complaint in refusal.value.problems[0].message


@pytest.mark.parametrize(
    ("cloud", "region", "has_prices", "complaint"),
    [
        ("aws", "us-east1", True, "Did you mean 'us-east-1'?"),
        ("aws", "us-east1", False, "such as us-east-1"),
        ("aws", "us-east-1a", False, "such as us-east-1"),
        ("aws", "us-east-9", True, "The prices of aws list no region 'us-east-9'"),
        ("gcp", "us-east-1", False, "such as us-central1"),
        ("azure", "east-us", False, "such as eastus"),
    ],
)
def test_a_region_that_the_cloud_does_not_have(client, cloud, region, has_prices, complaint):
    if has_prices:
        load_catalogs()
    reply = client.post(reverse("catalog:cloud", args=[cloud]), {"regions": region})
    assert_both_refuse(reply, f"clouds: [{{name: {cloud}, regions: [{region}]}}]", complaint)
    assert not Cloud.objects.exists()


def test_a_stored_region_that_the_prices_lack_blocks_no_change_and_doctor_names_it():
    apply_file("providers: [aws]\nclouds: [{name: aws, regions: [us-east-9]}]")
    load_catalogs()
    apply_file("clouds: [{name: aws, regions: [us-east-9, EU-WEST-1]}]")
    assert any("list no region 'us-east-9'" in finding.text for finding in doctor.providers())


@pytest.mark.parametrize("zones", ["{use1-az1: us-east-1a}", "{us-east-1: use1-az1}", "{us-east-1a: az1}"])
def test_zone_ids_that_are_none(client, zones):
    reply = client.post(reverse("catalog:cloud", args=["aws"]), {"zone_ids": zones})
    assert_both_refuse(reply, f"clouds: [{{name: aws, zone_ids: {zones}}}]", "us-east-1a: use1-az1")


def test_the_file_takes_zone_ids_only_where_the_form_does():
    with pytest.raises(Refusal, match="Only aws"):
        apply_file("clouds: [{name: gcp, zone_ids: {us-east-1a: use1-az1}}]")


@pytest.mark.parametrize(
    ("name", "complaint"), [("KUBE", "already a cluster kube"), ("Local", "Write local")]
)
def test_a_cluster_whose_name_differs_only_in_case(client, org, name, complaint):
    set_up_sites()
    org.local.delete()
    reply = client.post(reverse("catalog:new_cluster"), cluster_form(name=name, infra="k8s/new"))
    assert_both_refuse(reply, f"clusters: [{{name: {name}, infra: k8s/new}}]", complaint)


def test_a_dataset_whose_name_differs_only_in_case(client):
    Dataset.objects.create(name="train")
    reply = client.post("/datasets/", {"name": "Train"})
    assert_both_refuse(reply, "datasets: [{name: Train}]", "already a dataset train")


def test_two_stored_names_that_differ_only_in_case_can_still_be_changed():
    Cluster.objects.bulk_create(Cluster(name=name, infra=f"k8s/{name}") for name in ("kube", "Kube"))
    assert apply_file("clusters: [{name: Kube, provider: nebius}]").changes


def in_pod(spec):
    return f"{{config: {{kubernetes: {{pod_config: {{spec: {spec}}}}}}}}}"


@pytest.mark.parametrize(
    ("inject", "complaint"),
    [
        (in_pod("{containers: {env: []}}"), "pod_config.spec.containers must be a list"),
        (in_pod("{containers: [main]}"), "containers.0 must be a mapping"),
        (in_pod("{containers: [{env: {A: b}}]}"), "containers.0.env must be a list"),
        (in_pod("{containers: [{resources: {rdma/ib: 1}}]}"), "resources takes only limits, requests"),
        (in_pod("{containers: [{resources: {limits: 1}}]}"), "resources.limits must be a mapping"),
        (in_pod("[a]"), "pod_config.spec must be a mapping"),
        ("{resources: {disk_size: lots}}", "resources.disk_size must be a size"),
        ("{resources: {network_tier: fast}}", "one of standard, best"),
    ],
)
def test_injected_settings_that_no_job_could_start_with(client, inject, complaint):
    reply = client.post(reverse("catalog:new_cluster"), cluster_form(inject=inject))
    assert_both_refuse(reply, f"clusters: [{{name: kube, infra: k8s/prod, inject: {inject}}}]", complaint)


def test_more_gpus_than_any_cluster_has(client):
    reply = client.post(reverse("catalog:new_cluster"), cluster_form({"accelerator": "T4", "count": 10**7}))
    text = "clusters: [{name: kube, infra: k8s/prod, gpus: {T4: 10000000}}]"
    assert_both_refuse(reply, text, "less than or equal to 1000000")


@pytest.mark.parametrize(
    ("page", "key"), [("kueue/kubernetesaccess", "kubernetes"), ("reaper/prometheusserver", "prometheus")]
)
def test_settings_for_kubernetes_on_another_kind_of_cluster(client, page, key):
    set_up_sites()
    given = {"cluster": Cluster.objects.get(name="hpc").pk, "namespace": "ml", "labels": "{}"}
    reply = client.post(f"/admin/{page}/add/", given)
    assert_both_refuse(reply, f"clusters: [{{name: hpc, {key}: {{}}}}]", "hpc is no Kubernetes cluster")
