import os
import subprocess

import pytest

from gpuplatform.accounts.orgfile.apply import apply_file
from jobs.policy.base import Submission
from jobs.policy.builtin.setup_once import MARKER
from jobs.submit import review
from tests.support.catalog import ask, offers_of, ruled, said, set_up_sites, task_of
from tests.support.fake_backend import spec_text

CACHES = """
clouds: [{name: aws, caches: "s3://acme-cache/shared"}]
clusters:
  - {name: kube, caches: {uv: "volume://uv-cache", huggingface: "volume://hf-cache"}}
  - {name: hpc, caches: /shared/caches}
"""
H100 = "{accelerators: 'H100:8'}"


def pod_of(task):
    return task["config"]["kubernetes"]["pod_config"]["spec"]


def directories(task):
    return task["envs"]["UV_CACHE_DIR"], task["envs"]["HF_HOME"]


def test_on_kubernetes_the_caches_are_volumes(org):
    set_up_sites(CACHES)
    task = task_of(ruled(org.engineer, H100, "cloud: kube"))

    claims = {
        volume["name"]: volume["persistentVolumeClaim"]["claimName"] for volume in pod_of(task)["volumes"]
    }
    mounts = {
        mount["mountPath"]: claims[mount["name"]] for mount in pod_of(task)["containers"][0]["volumeMounts"]
    }
    assert mounts == {"/mnt/uv-cache": "uv-cache", "/mnt/huggingface-cache": "hf-cache"}
    assert directories(task) == ("/mnt/uv-cache", "/mnt/huggingface-cache")
    assert task["envs"]["HF_TOKEN_PATH"].startswith("~/"), "a sign-in must not land in the shared cache"


def test_one_claim_for_both_is_listed_once(org):
    set_up_sites("clusters: [{name: kube, caches: 'volume://cache'}]")
    pod = pod_of(task_of(ruled(org.engineer, H100, "cloud: kube")))

    assert len(pod["volumes"]) == 1
    assert [mount["subPath"] for mount in pod["containers"][0]["volumeMounts"]] == ["uv", "huggingface"]


def test_on_a_cloud_they_are_a_bucket_and_its_other_regions_stay_fallbacks(org):
    set_up_sites(CACHES)
    task = task_of(ruled(org.engineer, "{accelerators: T4}"))

    assert task["file_mounts"]["/mnt/uv-cache"] == {"source": "s3://acme-cache", "mode": "MOUNT"}
    assert directories(task) == ("/mnt/uv-cache/shared/uv", "/mnt/huggingface-cache/shared/huggingface")
    assert {each["infra"] for each in task["resources"]["ordered"]} == {"aws/us-east-1", "aws/eu-west-1"}


def test_on_slurm_they_are_the_shared_directory(org):
    set_up_sites(CACHES)
    task = task_of(ruled(org.engineer, H100, "cloud: hpc"))
    assert directories(task) == ("/shared/caches/uv", "/shared/caches/huggingface")


def test_on_the_local_runner_they_are_under_the_platforms_home(org, settings):
    caches = settings.GPUPLATFORM_HOME / "caches"
    assert directories(task_of(ruled(org.engineer, H100))) == (f"{caches}/uv", f"{caches}/huggingface")


def test_the_preview_says_where_there_are_none(org):
    set_up_sites(CACHES)
    assert said(ruled(org.engineer, H100, "cloud: lambda"), "caches").startswith(
        "lambda has no shared caches"
    )


def test_a_jobs_own_variable_stays(org):
    task = task_of(ruled(org.engineer, H100, "envs: {HF_HOME: /mine}"))
    assert ("HF_HOME" in task["envs"], task["secrets"]["HF_HOME"]) == (False, "/mine")


@pytest.mark.parametrize("is_writable", [True, False])
def test_a_job_does_without_a_volume_that_stays_closed(org, tmp_path, no_sampler, is_writable):
    set_up_sites(CACHES)
    task = task_of(ruled(org.engineer, H100, "cloud: kube"))
    script = task["run"].replace("/mnt/uv-cache", str(tmp_path if is_writable else tmp_path / "none"))
    command = ["bash", "-c", f'{script}\necho "uses $UV_CACHE_DIR."']
    output = subprocess.run(command, env=task["envs"], capture_output=True, text=True).stdout
    assert ("uses /mnt/uv-cache." in output) == is_writable
    assert ("none is not writable" in output) != is_writable


ONCE = "setup_once: true\nsetup: echo hello\n"


def test_setup_once_goes_to_one_site_with_shared_storage_or_is_refused(org):
    set_up_sites("clusters: [{name: hpc, caches: /shared/caches}]")
    assert [offer.site for offer in offers_of(ruled(org.engineer, H100, ONCE))] == ["hpc"]

    apply_file("clusters: [{name: hpc, caches: {}}]")
    (problem,) = ask(org.engineer, H100, ONCE).problems
    assert (problem.field, problem.line) == ("setup_once", 6)
    assert "needs shared storage" in problem.message


@pytest.fixture
def provision(org, tmp_path, no_sampler):
    """Runs a job's setup in bash, as a node does, and returns its exit code and how often it has run."""

    def run(setup, job="job-1", rank=0):
        body = "".join(f"  {line}\n" for line in ["echo ran >> runs", *setup.splitlines()])
        text = spec_text(more=f"setup_once: true\nsetup: |\n{body}")
        task = task_of(review(text, (), Submission(org.engineer, remote_name=job)).result)
        assert task["envs"][MARKER].endswith(job)
        env = {**os.environ, **task["envs"], "SKYPILOT_SETUP_NODE_RANK": str(rank)}
        (tmp_path / "runs").touch()
        code = subprocess.run(
            ["bash", "-c", task["setup"]], cwd=tmp_path, env=env, capture_output=True
        ).returncode
        return code, (tmp_path / "runs").read_text().count("ran")

    return run


@pytest.mark.parametrize(
    "setup", ["true", "exit 0", "cd /\ncat <<'END'\nit's $done\nEND", "true # it's fine"]
)
def test_setup_runs_once_for_each_job(provision, setup):
    assert provision(setup) == (0, 1)
    assert provision(setup) == (0, 1)
    assert provision(setup, job="job-2") == (0, 2)


@pytest.mark.parametrize(("setup", "code"), [("exit 7", 7), ("false", 1), ("set -e\nfalse\ntrue", 1)])
def test_a_failed_setup_fails_the_job_and_runs_again(provision, setup, code):
    assert provision(setup) == (code, 1)
    assert provision(setup) == (code, 2)


def test_only_the_first_node_runs_it(provision):
    assert provision("true", rank=1) == (0, 0)
    assert provision("true", rank=0) == (0, 1)
