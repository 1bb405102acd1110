import pytest
from django.core.management import CommandError

from gpuplatform.accounts.orgfile.apply import apply_file
from jobs.catalog.models import Cluster
from jobs.doctor import providers
from jobs.kueue.doctor import kubernetes
from tests.support.kueue import printed_manifests

COMMAND = "gpuplatform kueue_manifests nebius-h200 | kubectl apply"


def page_for(client, user):
    client.force_login(user)
    return client.get("/queues/").text


@pytest.mark.parametrize(
    "change",
    [
        "teams: [{name: speech}]",
        "teams: [{name: vision, gpu_quota: {nebius-h200: {H200: 5}}}]",
        "clusters: [{name: nebius-h200, gpus: {H200: 32}}]",
        "clusters: [{name: nebius-h200, usd_per_gpu_hour: {H200: 3.5}}]",
        "clusters: [{name: nebius-h200, kubernetes: {namespace: ml}}]",
    ],
)
def test_the_page_and_doctor_ask_for_the_manifests_until_they_are_printed_again(org, client, change):
    printed_manifests()
    apply_file(change)

    assert COMMAND in page_for(client, org.admin)
    assert "must be applied again" in page_for(client, org.engineer)
    assert "must be applied" in list(kubernetes())[-1].text

    printed_manifests()
    assert "must be applied" not in page_for(client, org.admin)
    assert "must be applied" not in list(kubernetes())[-1].text


def test_a_new_cluster_needs_its_manifests_and_a_new_rate_does_not(org, client):
    assert COMMAND in page_for(client, org.admin)
    printed_manifests()
    apply_file("clusters: [{name: nebius-h200, usd_per_gpu_hour: {H200: 9, L4: 1}}]")
    assert COMMAND not in page_for(client, org.admin)


def test_stored_settings_of_the_wrong_shape_are_named_and_break_no_page(org, client):
    pod = {"spec": {"containers": {"resources": {}}}}
    Cluster.objects.filter(kueue=True).update(inject={"config": {"kubernetes": {"pod_config": pod}}})

    assert COMMAND in page_for(client, org.admin)
    assert any("containers must be a list" in finding.text for finding in providers())
    with pytest.raises(CommandError, match="containers must be a list"):
        printed_manifests()
