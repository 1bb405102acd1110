"""A job passes the pipeline at admission, at dispatch and at each recovery."""

from hypothesis import given, settings
from hypothesis import strategies as st

from jobs.policy.base import Plan, Submission
from jobs.policy.pipeline import run_pipeline
from jobs.spec.parse import parse_spec
from tests.support.catalog import set_up_sites, task_of
from tests.support.fake_backend import spec_text

ORGANISATION = """
clouds:
  - {name: aws, caches: "s3://cache", inject: {envs: {FI_PROVIDER: efa}}}
  - {name: azure, storage_account: acme}
clusters:
  - name: kube
    routes: [H200]
    caches: volume://cache
    inject: {config: {kubernetes: {pod_config: {spec: {containers: [{env: [{name: IB, value: "1"}]}]}}}}}
  - {name: hpc, caches: /shared/caches}
datasets:
  - name: train
    replicas: {aws: "s3://data/train", gcp: "gs://copy", kube: "volume://train", hpc: /shared/train}
"""
SOURCES = [
    "s3://data/train/en",
    "gs://copy",
    "volume://train",
    "az://box",
    "s3://other",
    "{source: 'gs://copy'}",
]


@st.composite
def specs(draw):
    def any_of(*choices):
        return draw(st.sampled_from(choices))

    gpus, cloud = any_of(
        *[
            (gpus, "cheapest")
            for gpus in ("null", "T4", "h100", "'H200:8'", "{T4, 'H100:8'}", "['V100:8', T4]")
        ],
        *[("'H100:8'", cloud) for cloud in ("aws", "lambda", "kube", "hpc")],
    )
    extras = any_of("", ", use_spot: false", ", cpus: 4", ", max_hourly_cost: 60", ", priority_class: lowest")
    mounts = draw(st.dictionaries(st.sampled_from(["/data", "~/data", "/more"]), st.sampled_from(SOURCES)))
    more = [
        f"cloud: {cloud}",
        f"num_nodes: {any_of(1, 2)}",
        any_of("", "setup: pip install x", "setup: pip install x\nsetup_once: true"),
        any_of("", "envs: {HF_HOME: /mine, FI_PROVIDER: tcp}"),
        "file_mounts:\n" + "".join(f"  {path}: {source}\n" for path, source in mounts.items())
        if mounts
        else "",
    ]
    return spec_text(resources=f"{{accelerators: {gpus}{extras}}}", more="\n".join(more))


def test_applying_the_pipeline_twice_gives_the_same_task_as_once(org):
    set_up_sites(ORGANISATION)
    submission = Submission(org.engineer, remote_name="train-1")
    sites = []

    @settings(max_examples=80)
    @given(specs())
    def check(text):
        parsed = parse_spec(text)
        assert parsed.problems == []
        once = run_pipeline(Plan(parsed.spec), submission)
        twice = run_pipeline(once.plan, submission)
        assert twice.problems == once.problems
        if not once.problems:
            assert task_of(twice) == task_of(once)
            sites.append(once.plan.options[0].offer.site)

    check()
    assert len(sites) > 60
    assert set(sites) == {"aws", "gcp", "lambda", "kube", "hpc"}
