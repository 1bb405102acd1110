from dataclasses import replace
from decimal import Decimal

from jobs.catalog.placement import Offer, Placement
from jobs.policy.base import Option, Plan
from jobs.policy.task import build_task, preludes_in
from jobs.spec.model import Amount, Mount, Request, Spec

SPEC = Spec("train", "python train.py", envs={"HF_HOME": "mine"}, mounts={"/data": Mount("s3://data/a")})


def on(cloud, region, **more):
    placement = Placement(cloud, region, instance_type="big", accelerator="T4", gpus_per_node=Decimal(1))
    return Option(Offer(placement, cloud), Request(cpus=Amount(Decimal(4))), **more)


def test_fallbacks_are_ordered_and_pinned_to_their_offers():
    task = build_task(Plan(SPEC, options=(on("aws", "us-east-1"), on("aws", "us-east-2"))), "train-1", None)
    assert task["resources"]["ordered"] == [
        {"infra": infra, "instance_type": "big", "accelerators": {"T4": 1}, "use_spot": False, "labels": {}}
        for infra in ("aws/us-east-1", "aws/us-east-2")
    ]
    assert task["api_server_access"] is False


def test_a_fallback_that_reads_another_copy_cannot_share_the_task():
    on_gcp = on("gcp", "us-central1", mounts={"/data": Mount("gs://copy/a")})
    task = build_task(Plan(SPEC, options=(on_gcp, on("aws", "us-east-1"))), "train-1", None)
    assert task["resources"]["infra"] == "gcp/us-central1"
    assert task["file_mounts"] == {"/data": "gs://copy/a"}


def test_a_prelude_is_added_once():
    plan = Plan(SPEC, options=(on("aws", "us-east-1", before_run={"greeting": "echo hello"}),))
    once = build_task(plan, "train-1", None)
    assert "echo hello\n" in once["run"]
    assert build_task(replace(plan, spec=replace(SPEC, run=once["run"])), "train-1", None) == once


def test_marks_that_never_end_are_the_scripts_own_however_many():
    script = "# gpuplatform: begin x\n" * 50_000 + "python train.py\n"
    option = on("aws", "us-east-1", before_run={"greeting": "echo hello"})

    run = build_task(Plan(replace(SPEC, run=script), options=(option,)), "train-1", None)["run"]

    assert run.endswith(script)
    assert preludes_in(f"{script}{run}") == {"greeting": "echo hello\n"}
