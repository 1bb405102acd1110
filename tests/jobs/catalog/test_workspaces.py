import pytest

from gpuplatform.accounts.models import AuditEvent, Team
from gpuplatform.accounts.orgfile.apply import apply_file
from gpuplatform.core.problems import Refusal
from jobs.catalog.models import Workspace
from jobs.sky_launch.tasks import probe_server
from jobs.submit import preview, submit
from jobs.workers import dispatch
from tests.support.fake_backend import spec_text
from tests.support.kueue import add_clusters, answer, refusal, task

ONLY_MAIN = {"kubernetes": {"allowed_contexts": ["main"]}}
H200 = spec_text(resources="{accelerators: 'H200:2'}")


@pytest.fixture(autouse=True)
def clusters(org):
    add_clusters()


def in_prod(workspace, **shared):
    return {"active_workspace": "prod", "workspaces": {"prod": workspace}, **shared}


@pytest.mark.parametrize(
    ("config", "infra"),
    [
        (in_prod({}), "k8s/nebius"),
        (in_prod(ONLY_MAIN), "k8s/main"),
        (in_prod(ONLY_MAIN, active_workspace="default"), "k8s/nebius"),
        (in_prod({}, **ONLY_MAIN), "k8s/main"),
        (in_prod({"kubernetes": {"allowed_contexts": "all"}}, **ONLY_MAIN), "k8s/nebius"),
        (in_prod({"aws": {"disabled": True}}, allowed_clouds=["Kubernetes"]), "k8s/nebius"),
    ],
)
def test_a_sky_user_is_placed_within_their_own_workspace(config, infra):
    assert answer(task(), config=config)["resources"]["infra"] == infra


@pytest.mark.parametrize(
    "config", [in_prod({"kubernetes": {"disabled": True}}), in_prod({}, allowed_clouds=["aws"])]
)
def test_a_refusal_names_the_workspace(config):
    assert "main, nebius-h200, which the SkyPilot workspace prod may not use" in refusal(
        task(), config=config
    )


def test_a_teams_job_is_placed_and_launched_in_its_workspace(org, scripted):
    scripted.workspaces["w1"] = {"name": "prod", "writable": True, "allowed_users": ["a@b.c"], **ONLY_MAIN}
    probe_server()
    assert Workspace.objects.get(key="w1").limits == ONLY_MAIN
    assert preview(H200, org.engineer).result.plan.options[0].offer.site == "nebius-h200"
    apply_file("teams: [{name: search, workspace: prod}]")
    job = submit(H200, org.engineer)
    dispatch.launch(job.pk)
    (sent,) = scripted.sent("/jobs/launch")
    assert sent["override_skypilot_config"] == {"active_workspace": "prod"}
    assert "k8s/main" in sent["task"]
    assert "nebius" not in sent["task"]


def test_the_file_and_the_page_set_clear_and_check_a_workspace_alike(org, client):
    def in_file(value):
        apply_file(f"teams: [{{name: search, workspace: {value}}}]")
        return Team.objects.get(name="search").workspace

    assert [in_file(value) for value in ("prod", "", '""')] == ["prod", "prod", ""]
    with pytest.raises(Refusal, match="lower-case"):
        in_file("Prod")
    client.force_login(org.admin)
    assert "lower-case" in client.post("/teams/search/", {"workspace": "Prod"}).text
    client.post("/teams/search/", {"workspace": "prod"})
    assert AuditEvent.objects.get(action="team.set_workspace").detail["workspace"] == "prod"
    assert Team.objects.get(name="search").workspace == "prod"
