import pytest

from gpuplatform.accounts.orgfile.apply import apply_file
from gpuplatform.core.problems import Refusal
from jobs.kueue.models import Quota
from tests.support.forms import version_in
from tests.support.kueue import CLUSTERS


def quotas(team="search"):
    return dict(Quota.objects.filter(team__name=team).values_list("accelerator", "gpus"))


def test_applying_again_changes_nothing_and_a_given_quota_is_the_whole_quota():
    assert apply_file(CLUSTERS).changes == []
    apply_file("teams: [{name: search, gpu_quota: {nebius-h200: {h200: 12}}}, {name: vision}]")
    assert (quotas(), quotas("vision")) == ({"H200": 12}, {"H200": 4})


def test_a_cluster_that_names_no_gpu_type_takes_them_from_the_quotas():
    apply_file(
        "clusters: [{name: new, infra: k8s/new, kueue: true}]\n"
        "teams: [{name: search, gpu_quota: {new: {B200: 8, T4: 1}}}]"
    )
    assert quotas() == {"B200": 8, "T4": 1}


@pytest.mark.parametrize(
    ("quota", "said"),
    [
        ("{nebius-h200: {H200: -1}}", "greater than or equal to 0"),
        ("{nebius-h200: {H200: 1.5}}", "integer"),
        ("{nebius-h200: {H200: 99999999999}}", "less than or equal"),
        ("{nebius-h200: {H200: 13}}", "add up to 17, but the cluster has 16"),
        ("{nebius-h200: {H2O0: 1}}", "its GPU types are: H200, L4"),
        ("{nebius-h200: {H200: 1, h200: 2}}", "Keep one"),
        ("{nebius-h20: {H200: 1}}", "Did you mean 'nebius-h200'"),
        ("8", "must hold indented lines"),
    ],
)
def test_a_bad_quota_is_named_on_its_line_and_nothing_is_written(quota, said):
    with pytest.raises(Refusal, match=said) as refusal:
        apply_file(f"teams:\n  - name: search\n    gpu_quota: {quota}")
    assert refusal.value.problems[0].line == 3
    assert quotas() == {"H200": 8, "L4": 2}


def test_a_bad_namespace_is_refused():
    with pytest.raises(Refusal, match="lower-case letters"):
        apply_file("clusters: [{name: nebius-h200, kubernetes: {namespace: My Jobs}}]")


def test_an_admin_moves_gpus_between_teams_in_the_browser_within_the_clusters_count(org, client):
    page = f"/queues/{Quota.objects.get(team=org.vision).cluster_id}/quotas"
    client.force_login(org.admin)

    def save(search, vision):
        return client.post(
            f"{page}/h200/", {f"team-{org.search.pk}": search, f"team-{org.vision.pk}": vision}
        )

    assert "add up to 17" in save(8, 9).text
    assert "greater than or equal to 0" in save(-1, 4).text
    assert (quotas(), quotas("vision")) == ({"H200": 8, "L4": 2}, {"H200": 4})
    save("", 16)
    assert (quotas(), quotas("vision")) == ({"L4": 2}, {"H200": 16})
    save(16, 0)
    assert (quotas(), quotas("vision")) == ({"H200": 16, "L4": 2}, {"H200": 0})
    assert client.get(f"{page}/A100/").status_code == 404


def test_a_quotas_form_left_open_does_not_undo_a_colleagues_save(org, client):
    page = f"/queues/{Quota.objects.get(team=org.vision).cluster_id}/quotas/H200/"
    client.force_login(org.admin)
    mine = {f"team-{org.search.pk}": 9, f"team-{org.vision.pk}": 4, **version_in(client.get(page))}
    apply_file("teams: [{name: vision, gpu_quota: {nebius-h200: {H200: 6}}}]")

    refused = client.post(page, mine)

    assert "Changed meanwhile to: 6" in refused.text
    assert (quotas()["H200"], quotas("vision")) == (8, {"H200": 6})
    client.post(page, mine | version_in(refused))
    assert (quotas()["H200"], quotas("vision")) == (9, {"H200": 4})
