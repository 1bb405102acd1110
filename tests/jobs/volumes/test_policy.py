import pytest

from gpuplatform.accounts.orgfile.apply import apply_file
from jobs.states import State
from jobs.submit import submit
from tests.support.catalog import ask, offers_of, ruled, task_of
from tests.support.fake_backend import spec_text, work
from tests.support.kueue import answer, refusal, task

pytestmark = pytest.mark.usefixtures("volumes")
H100 = "{accelerators: 'H100:8'}"


def test_a_job_and_all_its_fallbacks_stay_with_its_volume(org):
    apply_file("clouds: [{name: aws, routes: [H100]}]")
    result = ruled(org.engineer, H100, "volumes: {/mnt/ckpt: ckpt}\n")
    assert [offer.site for offer in offers_of(result)] == ["kube"]
    assert task_of(result)["volumes"] == {"/mnt/ckpt": "ckpt"}


@pytest.mark.parametrize(
    ("resources", "volumes_", "words"),
    [
        (H100, "{/a: frames}", "frames has not been given to team search, which has ckpt, far."),
        (H100, "{/a: unknown}", "unknown has not been given to team search, which has ckpt, far."),
        (H100, "{/a: ckpt, /b: far}", "a job runs at one site"),
        (
            "{accelerators: 'H100:8', infra: aws}",
            "{/a: ckpt}",
            "Volume ckpt is on kube, where this job cannot",
        ),
    ],
)
def test_a_refusal_names_the_volume_on_its_line(org, resources, volumes_, words):
    [problem] = ask(org.engineer, resources, f"volumes: {volumes_}\n").problems
    assert words in problem.message
    assert problem.line == 6


def test_a_site_where_skypilot_makes_no_volumes_gets_a_warning(org):
    [warning] = ruled(org.engineer, H100, "volumes: {/a: far}\n").warnings
    assert "only on Kubernetes and RunPod" in warning


def test_a_queued_job_is_not_launched_once_its_volume_is_taken_back(org, backend):
    job = submit(spec_text(more="volumes: {/a: ckpt}\n"), org.engineer)
    apply_file("volumes: [{name: ckpt, site: kube, teams: []}]")
    work(job)
    assert job.state == State.FAILED
    assert "has not been given" in job.detail


@pytest.mark.parametrize("mount", ["ckpt", "not-registered", {"size": "10Gi"}])
def test_sky_mounts_the_teams_volumes_and_those_of_no_team(mount):
    assert answer(task(volumes={"/a": mount}))["volumes"] == {"/a": mount}


@pytest.mark.parametrize("mount", ["frames", {"name": "frames", "sub_path": "a"}, "$NAME"])
def test_sky_is_refused_another_teams_volume(mount):
    assert "has not been given to team search" in refusal(task(volumes={"/a": mount}))


def claiming(claim, cloud="kubernetes"):
    volume = {"name": "mine", "persistentVolumeClaim": {"claimName": claim}}
    return task(config={cloud: {"pod_config": {"spec": {"volumes": [volume]}}}})


@pytest.mark.parametrize("claim", ["frames", "frames-0a1b2c3d-9f8e7d"])
@pytest.mark.parametrize("cloud", ["kubernetes", "ssh"])
def test_sky_is_refused_the_claim_of_another_teams_volume(claim, cloud):
    assert "is volume frames, which has not been given to team search" in refusal(claiming(claim, cloud))


@pytest.mark.parametrize("claim", ["ckpt-0a1b2c3d-9f8e7d", "frames-2", "frames-2-0a1b2c3d-9f8e7d"])
def test_sky_mounts_any_other_claim(claim):
    assert f"'claimName': '{claim}'" in str(answer(claiming(claim))["config"])
