from decimal import Decimal

import pytest
from django.urls import reverse

from gpuplatform.accounts.models import AuditEvent
from gpuplatform.accounts.orgfile.apply import apply_file
from jobs.catalog.models import Cluster
from jobs.kueue.layout import cohorts_of
from tests.support.catalog import cluster_form
from tests.support.forms import version_in
from tests.support.kueue import add_clusters, printed_manifests


@pytest.fixture
def cluster(client, org):
    add_clusters()
    client.force_login(org.admin)
    return Cluster.objects.get(name="nebius-h200")


def page_of(cluster):
    return reverse("catalog:cluster", args=[cluster.pk])


def form_of(cluster, **h200):
    """What the page would post, with these changes to its first row."""
    first, *rest = cluster.gpu_types.order_by("id").values("id", "accelerator", "usd_per_gpu_hour", "count")
    rows = [{key: value for key, value in row.items() if value} for row in (first | h200, *rest)]
    return cluster_form(*rows, infra=cluster.infra, provider="nebius", kueue="on", routes="H200")


def rates(cluster):
    return dict(cluster.gpu_types.values_list("accelerator", "usd_per_gpu_hour"))


def test_fewer_gpus_than_the_quotas_are_refused_and_nothing_is_saved(client, cluster):
    reply = client.post(page_of(cluster), form_of(cluster, count=8, usd_per_gpu_hour=9))

    assert "The H200 quotas add up to 12, but the cluster has 8" in reply.text
    assert (cohorts_of(cluster)[0].count, rates(cluster)["H200"]) == (16, Decimal("3.5"))


def test_a_removed_type_loses_its_route_and_quotas_and_the_page_asks_for_the_manifests(client, cluster):
    printed_manifests()

    reply = client.post(page_of(cluster), form_of(cluster, DELETE="on"), follow=True)

    cluster.refresh_from_db()
    assert [cohort.team_queue("search") for cohort in cohorts_of(cluster)] == ["team-search--l4"]
    assert cluster.routes == []
    assert "Removed the quota of 8 H200 for search" in reply.text
    assert "manifests must be applied" in reply.text


@pytest.mark.parametrize("theirs", ["{H200: 3.5, L4: 0.75}", "{H200: 3.5}", "{H200: 3.5, L4: 0.5, T4: 1}"])
def test_a_form_left_open_does_not_undo_a_colleagues_rates(client, cluster, theirs):
    mine = form_of(cluster, usd_per_gpu_hour=4) | version_in(client.get(page_of(cluster)))
    apply_file(f"clusters: [{{name: nebius-h200, usd_per_gpu_hour: {theirs}}}]")
    stored = rates(cluster)

    refused = client.post(page_of(cluster), mine)

    assert rates(cluster) == stored
    assert "Changed meanwhile to: H200 at $3.50, 16 in all" in refused.text
    client.post(page_of(cluster), mine | version_in(refused))
    assert rates(cluster) == {"H200": 4, "L4": Decimal("0.5")}


def test_the_audit_log_has_each_old_and_new_value(client, cluster):
    client.post(page_of(cluster), form_of(cluster, usd_per_gpu_hour=4) | {"provider": "acme"})

    detail = AuditEvent.objects.get(action="cluster.save").detail
    assert (detail["usd_per_gpu_hour_was"]["H200"], detail["usd_per_gpu_hour"]["H200"]) == ("3.5", "4")
    assert (detail["provider_was"], detail["provider"]) == ("nebius", "acme")
    assert "infra" not in detail
