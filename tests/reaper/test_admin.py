import pytest

from gpuplatform.accounts.orgfile.apply import apply_file
from gpuplatform.core.problems import Refusal
from jobs.catalog.models import Cluster
from reaper.models import PrometheusServer

ADDRESS = "http://reader:a-password@127.0.0.1:9090"


def test_a_prometheus_address_is_not_shown_and_survives_an_edit(org, client):
    server = PrometheusServer.objects.create(cluster=org.local, url=ADDRESS)
    page = f"/admin/reaper/prometheusserver/{server.pk}/change/"
    client.force_login(org.admin)
    reply = client.get(page)
    assert reply.status_code == 200
    assert "a-password" not in reply.text
    client.post(page, {"cluster": org.local.pk, "url": "", "labels": '{"cluster": "prod"}'})
    server.refresh_from_db()
    assert (server.url, server.labels) == (ADDRESS, {"cluster": "prod"})


@pytest.mark.parametrize("labels", ["", "null", "[]"])
def test_empty_labels_are_no_labels(org, client, labels):
    server = PrometheusServer.objects.create(cluster=org.local, labels={"cluster": "prod"})
    client.force_login(org.admin)
    given = {"cluster": org.local.pk, "labels": labels}
    client.post(f"/admin/reaper/prometheusserver/{server.pk}/change/", given)
    server.refresh_from_db()
    assert server.address is None
    assert server.labels == {}


@pytest.mark.parametrize("labels", ['{"cluster": ""}', '{"__name__": "up"}'])
def test_a_label_that_selects_no_cluster_is_refused_here_as_in_the_file(org, client, labels):
    cluster = Cluster.objects.create(name="prod", infra="k8s/prod")
    client.force_login(org.admin)
    reply = client.post("/admin/reaper/prometheusserver/add/", {"cluster": cluster.pk, "labels": labels})
    assert "Write label names" in reply.text
    with pytest.raises(Refusal, match="Write label names"):
        apply_file(f"clusters: [{{name: prod, prometheus: {{labels: {labels}}}}}]")
