"""The last file here by name, as it points SkyPilot's policy at an installation of its own."""

from contextlib import closing

import pytest

from tests.real_pods.ingress import Ingress
from tests.real_pods.installation import Installation
from tests.real_pods.specs import USD_PER_GPU_HOUR, task
from tests.support.follow import Followed
from tests.support.loopback import serving
from tests.support.main_path import walk_the_main_path
from tests.support.needs import program
from tests.support.organisation import PASSWORD
from tests.support.stack import free_port

pytestmark = [pytest.mark.skypilot, pytest.mark.browser, pytest.mark.thorough]

SETS_A_PASSWORD = f"u = User.objects.get(username='eng1'); u.set_password({PASSWORD!r}); u.save()"


@pytest.fixture(scope="module")
def installation(rig):
    program("buildah")
    rig.build("platform_image.sh")
    with (
        serving(Ingress(rig.state, free_port())) as ingress,
        closing(Installation(rig, ingress)) as installation,
    ):
        installation.create_secrets()
        installation.helm("install")
        installation.govern_skypilot()
        rig.kubectl("apply", "-f", "-", input=installation.manage("kueue_manifests", "lab"))
        yield installation


def test_the_installation_runs_the_main_job_and_an_upgrade_keeps_it(rig, installation, page):
    installation.manage("shell", "--command", SETS_A_PASSWORD)
    job = walk_the_main_path(
        page,
        installation,
        login=("eng1", PASSWORD),
        cost_owner="search/ranking",
        usd_per_gpu_hour=USD_PER_GPU_HOUR,
        shared=rig.caches[1],
        seen_at="/mnt/huggingface-cache",
        gpu="H200",
    )
    page.close()  # It would ask for news while the web Pod is replaced.
    before = job.get(), job.cost_record(), job.whole_log()

    installation.helm("upgrade", podAnnotations={"version": "next"})
    assert (job.get(), job.cost_record(), job.whole_log()) == before
    spec = installation.manage("shell", "--command", f"print(Job.objects.get(pk={job.id}).spec_text)")
    assert "the answer is" in spec, "its keys still open what was encrypted"


def test_it_governs_and_bills_sky_launch(rig, installation):
    refused = rig.sky("launch", "-y", "--gpus", "H200:1", "true", check=False)
    assert "names no cost owner" in " ".join(refused.stdout.split())
    rig.sky("launch", "-y", "--down", "-c", "first", "task.yaml", task=task("first", "run: 'true'"))
    cluster = Followed.discovered(installation, installation.api("eng1"), "first")
    cluster.reaches("succeeded")
    cluster.assert_billed(USD_PER_GPU_HOUR)
