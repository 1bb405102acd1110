"""Real rclone, on the local runner, between two buckets of a real S3 server on loopback."""

import os
import random
import socket
import subprocess
from types import SimpleNamespace

import pytest
from django.urls import reverse

from gpuplatform.accounts.models import Membership
from gpuplatform.accounts.orgfile.apply import apply_file
from gpuplatform.core.problems import Refusal
from gpuplatform.runtime.programs import DownloadFailed, from_conda_forge
from jobs.catalog.models import Copy, Dataset
from jobs.logs import store
from jobs.states import State
from jobs.tasks import register_replicas
from jobs.workers.replicas import start_copy
from tests.support.catalog import ruled, set_up_sites, task_of
from tests.support.fake_backend import work
from tests.support.needs import unavailable
from tests.support.stack import free_port, wait_until

KEY, SECRET = "made-up-key", "made-up-secret"
FILES = {"a.txt": b"first", "en/part 1.bin": random.Random(1).randbytes(3_000_000), "de/ü.txt": b"third"}


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def dataset(org):
    Membership.objects.create(user=org.admin, team=org.search)
    apply_file("datasets: [{name: Train.v2, replicas: {aws: 's3://origin/train'}}]")
    return Dataset.objects.get()


@pytest.fixture
def s3(tmp_path, monkeypatch):
    try:
        programs = from_conda_forge("rclone", "rclone")
    except DownloadFailed as failure:
        unavailable(f"needs rclone from conda-forge: {failure}")
    monkeypatch.setenv("PATH", f"{programs}{os.pathsep}{os.environ['PATH']}")
    buckets, port = tmp_path / "buckets", free_port()
    for name, content in FILES.items():
        (buckets / "origin/train" / name).parent.mkdir(parents=True, exist_ok=True)
        (buckets / "origin/train" / name).write_bytes(content)
    (buckets / "near").mkdir()
    settings = {"ENDPOINT": f"http://127.0.0.1:{port}", "ACCESS_KEY_ID": KEY, "SECRET_ACCESS_KEY": SECRET}
    variables = [f"RCLONE_CONFIG_{end}_{k}={v}" for end in ("SOURCE", "TARGET") for k, v in settings.items()]
    command = [
        "rclone",
        "serve",
        "s3",
        buckets,
        "--addr",
        f"127.0.0.1:{port}",
        "--auth-key",
        f"{KEY},{SECRET}",
    ]
    with subprocess.Popen(command, env={"PATH": str(programs), "HOME": str(tmp_path)}) as server:
        try:
            wait_until(lambda: is_listening(port), "the S3 server")
            yield SimpleNamespace(buckets=buckets, variables="\n".join(variables))
        finally:
            server.kill()


def copy_from_the_page(client, org, dataset, s3):
    client.force_login(org.admin)
    form = {"site": "gcp", "address": "s3://near/train", "cost_owner": "search/ranking", "how": "copy"}
    reply = client.post(reverse("catalog:add_replica", args=[dataset.pk]), form | {"variables": s3.variables})
    assert reply.status_code == 302, reply.context["form"].errors
    job = Copy.objects.get().job
    register_replicas()
    assert not dataset.replicas.filter(site="gcp").exists(), "not before it is verified"
    wait_until(lambda: work(job) or store.is_complete(job), "the copy job")
    register_replicas()
    return job, "".join(store.whole(job))


@pytest.mark.slow
def test_a_copy_job_replicates_a_dataset_and_the_next_job_reads_the_new_copy(client, org, dataset, s3):
    job, log = copy_from_the_page(client, org, dataset, s3)

    assert job.state == State.SUCCEEDED, log
    assert "3 matching files" in log
    assert (job.cost_owner, job.decisions[0]["policy"]) == (org.ranking, "cost_owner")
    assert {name: (s3.buckets / "near/train" / name).read_bytes() for name in FILES} == FILES
    assert dataset.replicas.get(site="gcp").verified_at is not None
    assert SECRET not in client.get(job.get_absolute_url()).text

    set_up_sites()
    resources = "{accelerators: T4, use_spot: false}"
    task = task_of(ruled(org.engineer, resources, "file_mounts: {/data: 's3://origin/train/en'}"))
    assert task["file_mounts"] == {"/data": "s3://near/train/en"}


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["a stray file", "another file of the same name", "an empty source"])
def test_a_copy_that_is_not_exact_registers_nothing_and_destroys_nothing(client, org, dataset, s3, fault):
    theirs = s3.buckets / "near/train" / ("a.txt" if "same name" in fault else "stray.txt")
    if "source" in fault:
        (s3.buckets / "origin/train").rename(s3.buckets / "origin/moved")
        theirs = s3.buckets / "near/elsewhere.txt"
    theirs.parent.mkdir(exist_ok=True)
    theirs.write_bytes(b"other")

    job, log = copy_from_the_page(client, org, dataset, s3)

    assert job.state == State.FAILED, log
    assert ("holds no files" if "source" in fault else theirs.name) in log
    assert theirs.read_bytes() == b"other"
    assert not dataset.replicas.filter(site="gcp").exists()
    assert "Copy failed" in client.get(reverse("catalog:datasets")).text


def start(org, dataset, site, address, cost_owner="search/ranking"):
    return start_copy(dataset, site, address, by=org.admin, cost_owner=cost_owner, envs={})


def test_a_copy_to_a_volume_runs_on_its_cluster_and_may_write_there(org, dataset, backend, settings):
    settings.SKYPILOT_API_SERVER_ENDPOINT = "http://127.0.0.1:1"
    set_up_sites()
    job = start(org, dataset, "kube", "volume://train/v2").job
    work(job)

    task = backend.launches[0].task
    (mount,) = task["config"]["kubernetes"]["pod_config"]["spec"]["containers"][0]["volumeMounts"]
    assert (job.site, mount["subPath"], mount.get("readOnly")) == ("kube", "v2", None)
    assert f"rclone check --download source:origin/train {mount['mountPath']}" in task["run"]


@pytest.mark.parametrize(
    ("site", "address", "owner", "complaint"),
    [
        ("gcp", "s3://origin/train/inside", "search/ranking", "overlaps"),
        ("aws", "s3://second", "search/ranking", "has a replica at aws already"),
        ("lambda", "s3://second", "search/ranking", "being copied to lambda already"),
        ("azure", "az://box", "search/ranking", "storage_account"),
        ("nebius", "nebius://near", "search/ranking", "RCLONE_CONFIG_TARGET_ENDPOINT"),
        ("gcp", "gs://near", "vision/detection", "not a cost owner of your teams"),
    ],
)
def test_a_copy_that_cannot_work_is_refused(org, dataset, site, address, owner, complaint):
    start(org, dataset, "lambda", "s3://first")
    with pytest.raises(Refusal, match=complaint):
        start(org, dataset, site, address, owner)
    assert Copy.objects.count() == 1
