import os
import subprocess

import pytest

from gpuplatform.accounts.orgfile.apply import apply_file
from tests.support import kueue
from tests.support.catalog import ask, offers_of, ruled, set_up_sites, task_of

DATASETS = """
datasets:
  - {name: train, replicas: {aws: "s3://data/train", gcp: "gs://copy"}}
  - {name: only-gcp, replicas: {gcp: "gs://other/set"}}
  - {name: mixed, replicas: {gcp: "gs://mixed", kube: "volume://mixed/v1", hpc: /shared/mixed}}
  - {name: private, replicas: {kube: "volume://private"}}
"""
T4 = "{accelerators: T4, use_spot: false}"
H100 = "{accelerators: 'H100:8'}"


@pytest.fixture(autouse=True)
def sites(org):
    set_up_sites(DATASETS)


def mounting(source, path="/data"):
    return f"file_mounts:\n  {path}: {source}\n"


@pytest.mark.parametrize(
    ("source", "read"),
    [
        ("s3://data/train", "gs://copy"),
        ("s3://data/train/", "gs://copy"),
        ("s3://data/train/en/part-1.tar", "gs://copy/en/part-1.tar"),
        ("gs://copy/en", "gs://copy/en"),
        ("s3://data/train-v2", "s3://data/train-v2"),
        ("s3://data", "s3://data"),
        ("dataset://train/en", "gs://copy/en"),
        ("dataset://only-gcp", "gs://other/set"),
    ],
)
def test_a_job_reads_the_replica_where_it_runs(org, source, read):
    result = ruled(org.engineer, T4, mounting(source))
    assert (offers_of(result)[0].site, task_of(result)["file_mounts"], result.warnings) == (
        "gcp",
        {"/data": read},
        (),
    )


def test_it_runs_only_where_a_replica_is_though_others_are_cheaper(org):
    result = ruled(org.engineer, H100, mounting("gs://copy/en"))

    assert {offer.site for offer in offers_of(result)} == {"aws"}
    assert task_of(result)["file_mounts"] == {"/data": "s3://data/train/en"}


def test_a_variable_is_expanded_before_the_job_is_routed(org):
    result = ruled(org.engineer, H100, mounting("gs://$BUCKET/en") + "envs: {BUCKET: copy}")
    assert task_of(result)["file_mounts"] == {"/data": "s3://data/train/en"}


def test_with_two_datasets_it_runs_where_both_are(org):
    result = ruled(
        org.engineer, "{accelerators: T4}", mounting("s3://data/train") + "  /more: gs://other/set"
    )
    assert {offer.site for offer in offers_of(result)} == {"gcp"}


@pytest.mark.parametrize(("resources", "more"), [("{accelerators: 'V100:8'}", ""), (H100, "cloud: lambda")])
def test_with_no_usable_replica_it_still_runs_with_a_warning(org, resources, more):
    result = ruled(org.engineer, resources, mounting("s3://data/train") + more)

    assert task_of(result)["file_mounts"] == {"/data": "s3://data/train"}
    (warning,) = result.warnings
    assert warning.startswith("Data will cross clouds: dataset train has no replica at lambda")


def test_on_kubernetes_the_replica_is_a_read_only_volume(org):
    task = task_of(ruled(org.engineer, H100, mounting("gs://mixed/en")))

    assert "file_mounts" not in task
    pod = task["config"]["kubernetes"]["pod_config"]["spec"]
    (volume,), (mount,) = pod["volumes"], pod["containers"][0]["volumeMounts"]
    assert volume["persistentVolumeClaim"] == {"claimName": "mixed"}
    assert mount == {"name": volume["name"], "mountPath": "/data", "subPath": "v1/en", "readOnly": True}


def test_on_slurm_the_mount_is_a_link_to_the_shared_directory(org, tmp_path, no_sampler):
    task = task_of(ruled(org.engineer, H100, mounting("gs://mixed/en", "~/my/data") + "cloud: hpc"))

    for _ in range(2):
        subprocess.run(["bash", "-c", task["setup"]], env={**os.environ, "HOME": str(tmp_path)}, check=True)
    assert str((tmp_path / "my/data").readlink()) == "/shared/mixed/en"


@pytest.mark.parametrize(
    "source",
    [
        "dataset://mixed/en",
        "/shared/mixed/en",
        "/root/.sky/api_server/clients/ab12/file_mounts/shared/mixed/en",
        "/root/.sky/api_server/clients/ab12/file_mounts/blobs/0f3a/shared/mixed/en",
    ],
)
def test_with_sky_a_shared_directory_is_linked_and_other_paths_are_left_alone(source):
    own = {"/code": "/root/.sky/api_server/clients/ab12/file_mounts/shared/mixed-up"}
    given = kueue.task({"infra": "slurm", "accelerators": {"H100": 8}}, file_mounts={"~/data": source, **own})
    task = kueue.answer(given)
    assert task["file_mounts"] == own
    assert "ln -sfT -- /shared/mixed/en ~/data" in task["setup"]


@pytest.mark.parametrize("source", ["dataset://nothing", "dataset://mixed/../other"])
def test_a_name_that_is_no_datasets_is_refused(source):
    assert "names no dataset" in kueue.refusal(kueue.task({"accelerators": "T4"}, file_mounts={"/d": source}))


def test_a_cluster_reads_a_bucket_of_the_cloud_that_hosts_it(org):
    apply_file("datasets: [{name: train, replicas: {nebius: 'nebius://near'}}]")
    result = ruled(org.engineer, H100, mounting("s3://data/train"))
    assert (offers_of(result)[0].site, task_of(result)["file_mounts"]) == ("kube", {"/data": "nebius://near"})


def test_a_volumes_address_leads_to_a_bucket_elsewhere_or_to_a_refusal(org):
    assert task_of(ruled(org.engineer, T4, mounting("volume://mixed/v1/en")))["file_mounts"] == {
        "/data": "gs://mixed/en"
    }
    (problem,) = ask(org.engineer, T4, mounting("volume://private")).problems
    assert "can be read only on kube" in problem.message


def test_an_engineer_cannot_mount_a_volume_that_is_no_replica(org):
    (problem,) = ask(org.engineer, H100, mounting("volume://payroll") + "cloud: kube").problems
    assert (problem.field, problem.line) == ("file_mounts./data", 7)


def test_a_mount_never_becomes_a_copy_that_would_lose_what_the_job_writes(org):
    mounted = mounting("{source: 'gs://copy', mode: MOUNT}")
    anywhere, on_aws = ruled(org.engineer, T4, mounted), ruled(org.engineer, T4, mounted + "cloud: aws")

    assert {offer.site for offer in offers_of(anywhere)} == {"gcp"}
    assert task_of(on_aws)["file_mounts"] == {"/data": {"source": "gs://copy", "mode": "MOUNT"}}
    assert "has no replica at aws that can be mounted" in on_aws.warnings[0]


def test_a_job_that_mounts_another_replica_is_told_where_its_writes_go(org):
    apply_file("datasets: [{name: train, replicas: {aws: 's3://whole'}}]")
    result = ruled(org.engineer, T4, mounting("{source: 'gs://copy', mode: MOUNT}") + "cloud: aws")

    assert task_of(result)["file_mounts"] == {"/data": {"source": "s3://whole", "mode": "MOUNT"}}
    assert "does not reach gs://copy" in result.warnings[0]


def test_an_azure_address_needs_the_account(org):
    (problem,) = ask(org.engineer, T4, mounting("az://box/en")).problems
    assert "storage_account" in problem.message

    apply_file("clouds: [{name: azure, storage_account: acme}]")
    task = task_of(ruled(org.engineer, T4, mounting("az://box/en")))
    assert task["file_mounts"] == {"/data": "https://acme.blob.core.windows.net/box/en"}


def test_both_spellings_of_an_azure_address_are_one_replica(org):
    apply_file(
        "clouds: [{name: azure, storage_account: acme}]\ndatasets: [{name: train, replicas: {azure: 'az://box'}}]"
    )
    task = task_of(ruled(org.engineer, T4, mounting("https://acme.blob.core.windows.net/box/en")))
    assert task["file_mounts"] == {"/data": "gs://copy/en"}
